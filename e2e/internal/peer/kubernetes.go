package peer

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/isobar-k8s/isobar/internal/folder"
)

// Etcd is a running etcd, without fsync.
type Etcd struct {
	*Process
	URL string
}

// StartEtcd starts etcd, and returns once it takes connections.
func StartEtcd(t T) *Etcd {
	t.Helper()
	address, peers := "127.0.0.1:"+FreePort(t), "http://127.0.0.1:"+FreePort(t)
	etcd := &Etcd{URL: "http://" + address}
	// Go names the program after its module, go.etcd.io/etcd/server.
	etcd.Process = Command{Name: "server", Args: []string{
		"--data-dir", filepath.Join(t.TempDir(), "etcd"), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls", etcd.URL, "--advertise-client-urls", etcd.URL,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default=" + peers,
	}}.Start(t)
	etcd.Await(t, "the client port", func() bool {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
	return etcd
}

// APIServer is a running kube-apiserver, with RBAC on and an etcd of its own.
type APIServer struct {
	*Process
	Etcd *Etcd
	// Config is an administrator's, with no rate limit; Kubeconfig is its file.
	Config     *rest.Config
	Kubeconfig string
	// StartTime is from the start of etcd to readiness. Making keys is not part of it.
	StartTime time.Duration

	command Command
}

// StartAPIServer starts etcd and kube-apiserver, and returns once it is ready.
// Extra flags override the usual ones.
func StartAPIServer(t T, flags ...string) *APIServer {
	t.Helper()
	dir, token, port := t.TempDir(), rand.Text(), FreePort(t)
	save := func(name string, content []byte, err error) string {
		path := filepath.Join(dir, name)
		if err == nil {
			err = os.WriteFile(path, content, 0o600)
		}
		if err != nil {
			t.Fatalf("write %s: %v", name, err)
		}
		return path
	}
	certificate, key, certErr := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	signingKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	signingFile := save("sa.key", signingKey, keyErr)

	began := time.Now()
	s := &APIServer{Etcd: StartEtcd(t), Config: &rest.Config{
		Host: "https://127.0.0.1:" + port, BearerToken: token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
	}}
	kubeconfig, err := folder.Kubeconfig(s.Config)
	s.Kubeconfig = save("kubeconfig", kubeconfig, err)
	s.command = Command{Name: "kube-apiserver", Args: append([]string{
		"--etcd-servers=" + s.Etcd.URL, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + port,
		"--tls-cert-file=" + save("tls.crt", certificate, certErr), "--tls-private-key-file=" + save("tls.key", key, nil),
		"--token-auth-file=" + save("tokens.csv", fmt.Appendf(nil, "%s,admin,admin,system:masters\n", token), nil),
		"--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/12", "--allow-privileged",
		// It cannot publish a loopback endpoint.
		"--endpoint-reconciler-type=none",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + signingFile, "--service-account-signing-key-file=" + signingFile,
	}, flags...)}
	s.Restart(t)
	s.StartTime = time.Since(began)
	return s
}

// Restart kills kube-apiserver, if it runs, and starts it on the same port and etcd.
func (s *APIServer) Restart(t T) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	client, err := kubernetes.NewForConfig(s.Config)
	if err != nil {
		t.Fatalf("make a client: %v", err)
	}
	s.Process = s.command.Start(t)
	s.Await(t, "readiness", func() bool {
		return client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(context.Background()).Error() == nil
	})
}
