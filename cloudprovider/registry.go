package cloudprovider

import (
	"maps"
	"slices"
	"sync"

	"github.com/spf13/pflag"
)

// Provider is an entry of the registry, from which --cloud-provider chooses.
type Provider struct {
	Name string
	// Setup adds the provider's own flags, if it has any, and returns a factory
	// that reads them once they are parsed.
	Setup func(flags *pflag.FlagSet) Factory
}

//nolint:gochecknoglobals // Importing a provider's package is what selects it.
var registry = struct {
	sync.Mutex
	byName map[string]Provider
}{byName: map[string]Provider{}}

// Register adds a provider, usually from its package's init function. It
// panics if the name is taken.
func Register(provider Provider) {
	registry.Lock()
	defer registry.Unlock()
	if _, taken := registry.byName[provider.Name]; taken {
		panic("cloudprovider: " + provider.Name + " is registered twice")
	}
	registry.byName[provider.Name] = provider
}

// Registered gives the registered providers, sorted by name.
func Registered() []Provider {
	registry.Lock()
	defer registry.Unlock()
	var providers []Provider
	for _, name := range slices.Sorted(maps.Keys(registry.byName)) {
		providers = append(providers, registry.byName[name])
	}
	return providers
}
