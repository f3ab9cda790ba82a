package tagging

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
)

const instanceResource = "instance"

// Options tune the controller.
type Options struct {
	// Tags go on the instance of each Node.
	Tags map[string]string
	// Resources must name instances, the only kind that can be tagged.
	Resources []string
	// CallsPerSecond and Burst limit the calls to the cloud; a rate of 0 does not.
	CallsPerSecond float64
	Burst          int
	Workers        int
	// Batching lets one call serve many Nodes.
	Batching bool
}

// AddFlags binds the options to their flags, and sets the defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringToStringVar(&o.Tags, "tags", nil, "Tags that the tagging controller puts on each Node's instance, as key=value,...")
	flags.StringSliceVar(&o.Resources, "resources", nil, "What the tagging controller tags. The only value is "+instanceResource+".")
	flags.Float64Var(&o.CallsPerSecond, "tagging-controller-rate-limit", 0, "The most calls a second of the tagging controller; 0 leaves it to the cloud's limits.")
	flags.IntVar(&o.Burst, "tagging-controller-burst-limit", 0, "The most calls at once under --tagging-controller-rate-limit.")
	flags.IntVar(&o.Workers, "tagging-controller-concurrent-node-syncs", 1, "The most calls that the tagging controller has under way.")
	flags.BoolVar(&o.Batching, "tagging-controller-enable-batching", true, "Tag many instances in one call.")
}

// Validate reports options with which the controller cannot run.
func (o *Options) Validate() error {
	if len(o.Tags) == 0 {
		return errors.New("the tagging controller needs --tags key=value")
	}
	if _, found := o.Tags[""]; found {
		return errors.New("--tags has an empty key")
	}
	if len(o.Resources) == 0 {
		return errors.New("the tagging controller needs --resources " + instanceResource)
	}
	for _, resource := range o.Resources {
		if resource != instanceResource {
			return fmt.Errorf("--resources is %q but must be %s", resource, instanceResource)
		}
	}
	if o.CallsPerSecond < 0 || o.Burst < 0 || o.Workers < 0 {
		return errors.New("the tagging controller's limits cannot be negative")
	}
	return nil
}
