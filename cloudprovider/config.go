package cloudprovider

import (
	"context"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
)

// Factory makes a provider. The context lasts as long as the provider is used.
// A factory writes nothing, because standbys and plans call it too. When it
// fails, the error names the cause and carries a remedy.
type Factory func(ctx context.Context, cfg Config) (Interface, error)

// Config is what the controller manager gives a [Factory]. Every field but
// File and FileName is always set.
type Config struct {
	// File is the content of --cloud-config, and FileName names it in errors.
	File     []byte
	FileName string
	// ClusterName is the value of --cluster-name.
	ClusterName string
	// Client gives a cluster client. With per-controller credentials it acts as
	// the named ServiceAccount of kube-system, or for "" as the manager itself.
	// Under plan it refuses to write.
	Client func(serviceAccount string) (kubernetes.Interface, error)
	// ClientConfig is Client for a provider that builds clients of its own.
	ClientConfig func(serviceAccount string) (*rest.Config, error)
	// Clock measures every delay and age.
	Clock clock.WithTickerAndDelayedExecution
	// ObserveCall is told of each request sent to the cloud.
	ObserveCall func(Call)
}

// Call is one finished request to the cloud.
type Call struct {
	// Action names the API method, such as "ec2:DescribeInstances".
	Action string
	Result CallResult
	// Paced is the time spent waiting for quota before the request was sent.
	Paced    time.Duration
	Duration time.Duration
}

// CallResult is how a request ended.
type CallResult string

// The ways in which a request ends.
const (
	CallSucceeded CallResult = "success"
	CallThrottled CallResult = "throttled"
	CallFailed    CallResult = "error"
)
