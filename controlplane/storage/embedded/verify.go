package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

var errLocked = errors.New("another etcd has the database open")

// verify reads a folder through, and changes nothing. On damage etcd itself would panic, repair
// what it can by dropping data, or start afresh.
func verify(dir string) error {
	database, log := datadir.ToBackendFileName(dir), datadir.ToWALDir(dir)
	hasLog := wal.Exist(log)
	info, err := os.Stat(database)
	if !hasLog && (errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0) {
		return nil // new, or stopped in its first moments
	}
	if err != nil {
		return err
	}
	applied, err := readDatabase(database, info.Size())
	if err != nil {
		return fmt.Errorf("reading %s: %w", database, err)
	}
	var logged uint64
	if hasLog {
		if logged, err = readLog(log); err != nil {
			return fmt.Errorf("reading %s: %w", log, err)
		}
	}
	if logged < applied {
		return fmt.Errorf("the log in %s ends at entry %d, but the database has reached %d", log, logged, applied)
	}
	return nil
}

// readDatabase visits every page that is in use, and gives the index of the last entry applied.
func readDatabase(path string, size int64) (applied uint64, err error) {
	// bbolt maps the file, and meets a bad page with a panic or a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("bad page: %v", cause)
		}
	}()
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return 0, errLocked
	} else if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	err = db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > size {
			return fmt.Errorf("the file is cut off at %d of %d bytes", size, tx.Size())
		}
		if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
			if index := meta.Get(schema.MetaConsistentIndexKeyName); index != nil {
				applied = binary.BigEndian.Uint64(index)
			}
		}
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
	return applied, err
}

// readLog checks the log's checksums, and gives the index of its last entry. It accepts a last
// record that a crash cut short, as that was never acknowledged.
func readLog(dir string) (last uint64, err error) {
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return 0, err
	}
	if len(snapshots) == 0 {
		return 0, errors.New("the log has no start")
	}
	newest := snapshots[len(snapshots)-1]
	log, err := wal.OpenForRead(zap.NewNop(), dir, newest)
	if err != nil {
		return 0, err
	}
	defer func() { _ = log.Close() }() // fails once ReadAll has closed the files itself
	_, _, entries, err := log.ReadAll()
	if len(entries) == 0 {
		return newest.GetIndex(), err
	}
	return entries[len(entries)-1].GetIndex(), err
}
