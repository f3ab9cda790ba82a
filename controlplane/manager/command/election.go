package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

const releaseTimeout = 5 * time.Second

var errLeaseLost = errors.New("lost the Lease")

// lead runs work while this process holds the named Lease. When ctx ends it
// stops the work, waits for it, and only then releases the Lease. The library's
// own release is not used, because it can come while the work still runs.
//
// Once the Lease is lost it waits for nothing, and the process must exit: that
// alone stops a provider that ignores its context.
func lead(ctx context.Context, s *settings, name string, watchdog *leaderelection.HealthzAdaptor, work func(context.Context) error) error {
	election := s.generic.LeaderElection
	hostname, err := os.Hostname()
	if err != nil {
		return fmt.Errorf("name this candidate: %w", err)
	}
	lease, err := resourcelock.NewFromKubeconfig(election.ResourceLock, election.ResourceNamespace, name,
		resourcelock.ResourceLockConfig{Identity: hostname + "_" + string(uuid.NewUUID())}, s.cluster, election.RenewDeadline.Duration)
	if err != nil {
		return fmt.Errorf("set up leader election: %w", err)
	}
	working, stopWork := context.WithCancel(ctx)
	defer stopWork()
	standing, lose := context.WithCancelCause(context.WithoutCancel(ctx))
	defer lose(nil)
	lock, elected := &watchedLock{Interface: lease, stop: lose}, make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, Name: name, WatchDog: watchdog,
		LeaseDuration: election.LeaseDuration.Duration, RenewDeadline: election.RenewDeadline.Duration, RetryPeriod: election.RetryPeriod.Duration,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: func() { lose(fmt.Errorf("%w %s: it could not be renewed", errLeaseLost, lock.Describe())) },
		},
	})
	if err != nil {
		return fmt.Errorf("set up leader election: %w", err)
	}
	if watchdog != nil {
		watchdog.SetLeaderElection(elector)
	}

	// Renewals go on after ctx has ended, for as long as the work takes to stop.
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		elector.Run(standing)
	}()
	select {
	case <-elected:
		lock.leading.Store(true)
		ended := make(chan error, 1)
		go func() { ended <- work(working) }()
		select {
		case err = <-ended:
		case <-standing.Done():
		}
	case <-standing.Done():
	case <-ctx.Done():
	}
	stopWork()
	cause := context.Cause(standing)
	lose(nil)
	<-stopped
	if cause != nil {
		return cause
	}
	release(context.WithoutCancel(ctx), lease)
	return err
}

// watchedLock stops the work on news that the library would sit on: that another
// has the Lease, or that this process may never have it.
type watchedLock struct {
	resourcelock.Interface
	leading atomic.Bool
	// readable is true once the roles are known to allow a read.
	readable atomic.Bool
	stop     context.CancelCauseFunc
}

func (l *watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && l.leading.Load() && record.HolderIdentity != l.Identity() {
		l.stop(fmt.Errorf("%w %s to %q", errLeaseLost, l.Describe(), record.HolderIdentity))
	}
	if err == nil {
		l.readable.Store(true)
	}
	if l.readable.Load() {
		return record, raw, err
	}
	return record, raw, l.check(err)
}

func (l *watchedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.check(l.Interface.Create(ctx, record))
}

func (l *watchedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.check(l.Interface.Update(ctx, record))
}

// check lets a leader ride out a denial, as Get does a standby: an API server
// that has just started denies everything until it has read its roles.
func (l *watchedLock) check(err error) error {
	if apierrors.IsForbidden(err) && !l.leading.Load() {
		l.stop(cloudprovider.WithRemedy(err, "bind a role that allows get, create and update on the Lease "+l.Describe()))
	}
	return err
}

// release lets a standby in at once. If it fails, the Lease runs out instead.
func release(ctx context.Context, lease resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	record, _, err := lease.Get(ctx)
	if err != nil || record.HolderIdentity != lease.Identity() {
		return
	}
	now := metav1.Now()
	err = lease.Update(ctx, resourcelock.LeaderElectionRecord{LeaseDurationSeconds: 1, AcquireTime: now, RenewTime: now, LeaderTransitions: record.LeaderTransitions})
	if err != nil {
		klog.FromContext(ctx).Error(err, "The Lease could not be released", "lease", lease.Describe())
	}
}
