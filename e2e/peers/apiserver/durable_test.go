//go:build peers

// Package apiserver_test runs `isobar apiserver` with kubectl, on a data folder and on a real etcd.
package apiserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

func configMaps(server *peer.Standalone) typedv1.ConfigMapInterface {
	return typedv1.NewForConfigOrDie(server.Config).ConfigMaps("default")
}

func put(t *testing.T, maps typedv1.ConfigMapInterface, name string) (*corev1.ConfigMap, error) {
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"k": strings.Repeat(name, 100)}}
	return maps.Create(t.Context(), obj, metav1.CreateOptions{})
}

func TestKillLosesNoAcknowledgedWrite(t *testing.T) {
	const rounds, writers = 20, 8
	data := t.TempDir()
	var acknowledged sync.Map // from name to resourceVersion
	for round := 0; ; round++ {
		server := peer.StartStandalone(t, "--data-dir", data)
		maps := configMaps(server)
		list, err := maps.List(t.Context(), metav1.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		stored := map[string]string{}
		for _, item := range list.Items {
			stored[item.Name] = item.ResourceVersion
		}
		for name, version := range acknowledged.Range {
			if got := stored[name.(string)]; got != version {
				t.Fatalf("after %d kills, %s of version %s has version %q", round, name, version, got)
			}
		}
		if round == rounds {
			return
		}

		var written atomic.Int64
		var load sync.WaitGroup
		for writer := range writers {
			load.Go(func() {
				for i := 0; ; i++ {
					obj, err := put(t, maps, fmt.Sprintf("r%d-w%d-%d", round, writer, i))
					if err != nil {
						return
					}
					acknowledged.Store(obj.Name, obj.ResourceVersion)
					written.Add(1)
				}
			})
		}
		server.Await(t, "writes", func() bool { return written.Load() > int64(20+15*round) })
		server.Kill()
		load.Wait()
	}
}

func TestReplicasShareAnEtcdOverTLS(t *testing.T) {
	certFile, keyFile := filepath.Join(t.TempDir(), "crt"), filepath.Join(t.TempDir(), "key")
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil || os.WriteFile(certFile, certificate, 0o600) != nil || os.WriteFile(keyFile, key, 0o600) != nil {
		t.Fatal("cannot make a certificate", err)
	}
	url, peers := "https://127.0.0.1:"+peer.FreePort(t), "http://127.0.0.1:"+peer.FreePort(t)
	peer.Command{Name: "server", Args: []string{
		"--data-dir", t.TempDir(), "--cert-file", certFile, "--key-file", keyFile, "--listen-client-urls", url, "--advertise-client-urls", url,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default=" + peers,
	}}.Start(t).AwaitOutput(t, "serving client traffic")

	flags := []string{"--etcd-servers", url, "--etcd-cafile", certFile}
	a, b := peer.StartStandalone(t, flags...), peer.StartStandalone(t, flags...)
	events, err := configMaps(b).Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=shared"})
	if err != nil {
		t.Fatal(err)
	}
	written, err := put(t, configMaps(a), "shared")
	if err != nil {
		t.Fatal(err)
	}
	if seen, ok := (<-events.ResultChan()).Object.(*corev1.ConfigMap); !ok || seen.UID != written.UID {
		t.Errorf("the other replica saw %v", seen)
	}
	if status := a.Stop(); status != 0 {
		t.Errorf("stopped with status %d", status)
	}
	refuses(t, "unknown authority", "--etcd-servers", url)
}

func TestBadStorageIsRefusedInOneLine(t *testing.T) {
	data := t.TempDir()
	server := peer.StartStandalone(t, "--data-dir", data)
	refuses(t, "is in use", "--data-dir", data)
	server.Stop()
	if err := os.Truncate(filepath.Join(data, "member", "snap", "db"), 100); err != nil {
		t.Fatal(err)
	}
	refuses(t, "is damaged", "--data-dir", data)
	refuses(t, "cannot be used with", "--data-dir", data, "--etcd-servers", "http://127.0.0.1:1")
	refuses(t, "need https", "--etcd-servers", "http://127.0.0.1:1", "--etcd-cafile", os.DevNull)
	refuses(t, "--service-cluster-ip-range", "--service-cluster-ip-range", "10.0.0.0")
}

func refuses(t *testing.T, why string, flags ...string) {
	t.Helper()
	result := peer.Command{Name: "isobar", Args: append([]string{"apiserver", "--dir", t.TempDir()}, flags...)}.Try(t)
	if result.ExitCode != 1 || strings.Count(result.Stderr, "\n") != 1 || !strings.Contains(result.Stderr, why) {
		t.Errorf("%q gave %+v, want one line with %q", flags, result, why)
	}
}
