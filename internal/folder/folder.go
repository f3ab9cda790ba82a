// Package folder keeps the files through which other processes find a running
// cluster. One process holds a folder at a time, and one that died holds nothing.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// The files that [Folder.Publish] writes.
const (
	KubeconfigFile = "kubeconfig"
	EnvFile        = "env"
)

// lockFile also lists the files that its holder wrote, so that the next holder
// can tell what was left by a crash from what belongs to the user.
const lockFile = "isobar.lock"

// Folder is a folder that this process holds.
type Folder struct {
	path    string
	lock    *flock.Flock
	written []string
}

// Acquire makes the folder if need be and takes it, clearing what a dead holder left.
func Acquire(path string) (*Folder, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("make the cluster's folder: %w", err)
	}
	f := &Folder{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by a running cluster; stop it with `isobar down`, or choose another --dir", path)
	}
	left, err := os.ReadFile(f.lock.Path())
	if f.written = strings.Fields(string(left)); err == nil {
		err = f.clear()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("take over %s: %w", path, err), f.lock.Close())
	}
	return f, nil
}

// Held reports whether a live process holds the folder.
func Held(path string) bool {
	lock := flock.New(filepath.Join(path, lockFile), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	locked, err := lock.TryRLock()
	return err == nil && !locked
}

// Path gives the absolute path of a file in the folder, or with "" of the folder.
func (f *Folder) Path(name string) string { return filepath.Join(f.path, name) }

// Write saves a new file that only this user can read, until Release, and
// gives its path. It never replaces a file of the user's.
func (f *Folder) Write(name string, content []byte) (string, error) {
	path := f.Path(name)
	if _, err := os.Lstat(path); err == nil && !slices.Contains(f.written, name) {
		return "", fmt.Errorf("%s exists and is not Isobar's; move it, or choose another --dir", path)
	}
	f.written = append(f.written, name)
	if err := f.saveList(); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, content, 0o600)
}

// Publish writes the kubeconfig and the env file, and gives the environment
// with KUBECONFIG and ISOBAR_DIR added.
func (f *Folder) Publish(config *rest.Config, env Env) (Env, error) {
	content, err := Kubeconfig(config)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := f.Write(KubeconfigFile, content)
	if err != nil {
		return nil, err
	}
	env = append(Env{"KUBECONFIG=" + kubeconfig, "ISOBAR_DIR=" + f.path}, env...)
	_, err = f.Write(EnvFile, []byte(env.Script()))
	return env, err
}

// Release removes the files that were written, and lets go of the folder.
func (f *Folder) Release() error { return errors.Join(f.clear(), f.lock.Close()) }

func (f *Folder) clear() error {
	for _, name := range f.written {
		if err := os.Remove(f.Path(filepath.Base(name))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	f.written = nil
	return f.saveList()
}

func (f *Folder) saveList() error {
	err := os.WriteFile(f.lock.Path(), []byte(strings.Join(f.written, "\n")), 0o600)
	if errors.Is(err, fs.ErrNotExist) && len(f.written) == 0 {
		return nil // The user has removed the folder.
	}
	return err
}

// Kubeconfig gives a client configuration as a kubeconfig file.
func Kubeconfig(config *rest.Config) ([]byte, error) {
	const name = "isobar"
	content, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server: config.Host, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
			CertificateAuthority: config.CAFile, CertificateAuthorityData: config.CAData,
		}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			Token: config.BearerToken, TokenFile: config.BearerTokenFile, Exec: config.ExecProvider,
			ClientCertificate: config.CertFile, ClientCertificateData: config.CertData,
			ClientKey: config.KeyFile, ClientKeyData: config.KeyData,
		}},
	})
	if err != nil {
		return nil, fmt.Errorf("encode the kubeconfig: %w", err)
	}
	return content, nil
}
