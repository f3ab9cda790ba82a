package peer

import (
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/isobar-k8s/isobar/internal/folder"
)

// Standalone is a running `isobar apiserver`.
type Standalone struct {
	*Process
	// Config is an administrator's, with no rate limit; Kubeconfig is its file.
	Config     *rest.Config
	Kubeconfig string
}

// StartStandalone starts `isobar apiserver` with the flags, and returns once it is ready.
func StartStandalone(t T, flags ...string) *Standalone {
	t.Helper()
	dir := t.TempDir()
	s := &Standalone{Kubeconfig: filepath.Join(dir, folder.KubeconfigFile)}
	s.Process = Command{Name: "isobar", Args: append([]string{"apiserver", "--dir", dir}, flags...)}.Start(t)
	s.AwaitOutput(t, "ready in")
	var err error
	if s.Config, err = clientcmd.BuildConfigFromFlags("", s.Kubeconfig); err != nil {
		t.Fatalf("read the kubeconfig: %v", err)
	}
	s.Config.QPS = -1
	return s
}
