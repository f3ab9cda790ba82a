package embedded_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/isobar-k8s/isobar/controlplane/storage/embedded"
)

const (
	keys     = 50
	database = "member/snap/db"
	log      = "member/wal/0000000000000000-0000000000000000.wal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filled gives a folder that etcd has used and closed.
func filled(t *testing.T) string {
	dir := t.TempDir()
	etcd, err := embedded.Open(t.Context(), dir)
	must(t, err)
	for i := range keys {
		_, err := etcd.Client.Put(t.Context(), fmt.Sprint("/key/", i), strings.Repeat("value", 200))
		must(t, err)
	}
	must(t, etcd.Close())
	// etcd reserves 64 MB for the log. The rest is zeros, which only slow the test.
	must(t, os.Truncate(filepath.Join(dir, log), 1<<20))
	return dir
}

func contents(t *testing.T, dir string) map[string][sha256.Size]byte {
	sums := map[string][sha256.Size]byte{}
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder has none
		sums[path] = sha256.Sum256(data)
		return err
	}))
	return sums
}

func overwrite(path string, offset int64, size int) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	copy(data[offset:], bytes.Repeat([]byte{0xA5}, size))
	return os.WriteFile(path, data, 0o600)
}

func TestFolderKeepsItsDataAndHasOneUser(t *testing.T) {
	dir := filled(t)
	etcd, err := embedded.Open(t.Context(), dir)
	must(t, err)
	defer func() { must(t, etcd.Close()) }()

	if _, err := embedded.Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second Open gave %v", err)
	}
	found, err := etcd.Client.Get(t.Context(), "/key/", clientv3.WithPrefix())
	must(t, err)
	if found.Count != keys {
		t.Errorf("found %d of %d keys", found.Count, keys)
	}
}

func TestDamagedFolderIsRefusedAndLeftAlone(t *testing.T) {
	original := filled(t)
	for name, damage := range map[string]func(dir string) error{
		"database missing":     func(dir string) error { return os.Remove(filepath.Join(dir, database)) },
		"database empty":       func(dir string) error { return os.Truncate(filepath.Join(dir, database), 0) },
		"database cut":         func(dir string) error { return os.Truncate(filepath.Join(dir, database), 40_000) },
		"database header lost": func(dir string) error { return overwrite(filepath.Join(dir, database), 0, 1<<16) },
		"database pages lost": func(dir string) error {
			return overwrite(filepath.Join(dir, database), 2*int64(os.Getpagesize()), 1<<20)
		},
		"log missing":     func(dir string) error { return os.RemoveAll(filepath.Join(dir, filepath.Dir(log))) },
		"log empty":       func(dir string) error { return os.Truncate(filepath.Join(dir, log), 0) },
		"log cut":         func(dir string) error { return os.Truncate(filepath.Join(dir, log), 10_000) },
		"log overwritten": func(dir string) error { return overwrite(filepath.Join(dir, log), 10_000, 16) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(original)))
			must(t, damage(dir))
			before := contents(t, dir)
			if _, err := embedded.Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "is damaged") {
				t.Errorf("Open gave %v", err)
			}
			if !maps.Equal(before, contents(t, dir)) {
				t.Error("the folder was changed")
			}
		})
	}
}
