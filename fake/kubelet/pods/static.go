package pods

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// settleTime lets an editor finish saving before the folder is read again.
const settleTime = 50 * time.Millisecond

// Static keeps a mirror Pod on every Node of a fleet for each manifest in a
// folder, and follows changes to the folder.
type Static struct {
	env       Env
	fleet     Fleet
	queue     *loop.Queue[string]
	pods      *component.Cache[*v1.Pod]
	nodes     *component.Cache[*v1.Node]
	podsOn    func(nodeName string) []*v1.Pod
	folder    folder
	watcher   *fsnotify.Watcher
	manifests atomic.Pointer[[]manifest]

	warn func(error)
	// warned has the problems that have been told, so that each is told once.
	warnedMu sync.Mutex
	warned   *lru.Cache
}

// NewStatic reads the folder. It calls warn with each faulty manifest, now or
// later, and goes on with the others.
func NewStatic(env Env, fleet Fleet, path string, warn func(error)) (*Static, error) {
	s := &Static{env: env, fleet: fleet, pods: env.Pods(), nodes: env.Nodes(), folder: folder{path: path}, warn: warn, warned: lru.New(1000)}
	var err error
	if s.watcher, err = fsnotify.NewWatcher(); err != nil {
		return nil, fmt.Errorf("watch the static Pods: %w", err)
	}
	if err := s.watcher.Add(path); err != nil {
		return nil, errors.Join(fmt.Errorf("watch the static Pods in %s: %w", path, err), s.watcher.Close())
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(err, s.watcher.Close())
	}
	s.queue, s.podsOn = component.NewQueue(env, "static-pods", s.sync), component.PodsByNode(s.pods)
	s.nodes.OnEach(func(node *v1.Node) { s.queue.Add(node.Name) })
	s.pods.OnEach(func(pod *v1.Pod) {
		if mirrored(pod) != "" {
			s.queue.Add(pod.Spec.NodeName)
		}
	})
	return s, nil
}

// InstanceChanged tells a kubelet that its instance was launched or changed.
func (s *Static) InstanceChanged(nodeName string) { s.queue.Add(nodeName) }

// Idle reports that every mirror Pod is up to date with the folder as last read.
func (s *Static) Idle() bool { return s.queue.Idle() }

// Run works until ctx ends.
func (s *Static) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	defer s.watcher.Close() //nolint:errcheck // Nothing depends on it.
	running.Go(func() { s.queue.Run(ctx) })
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.watcher.Events:
			settled = time.After(settleTime)
		case <-s.watcher.Errors: // Events were lost.
			settled = time.After(settleTime)
		case <-settled:
			s.tell(s.load())
			for _, node := range s.nodes.All() {
				s.queue.Add(node.Name)
			}
		}
	}
}

func (s *Static) load() error {
	manifests, problems, err := s.folder.read()
	for _, problem := range problems {
		s.tell(problem)
	}
	if err == nil {
		s.manifests.Store(&manifests)
	}
	return err
}

func (s *Static) tell(problem error) {
	if problem != nil {
		s.tellOnce(problem.Error(), problem)
	}
}

func (s *Static) tellOnce(key string, problem error) {
	s.warnedMu.Lock()
	defer s.warnedMu.Unlock()
	if _, told := s.warned.Get(key); !told {
		s.warned.Add(key, nil)
		s.warn(fmt.Errorf("static Pod: %w", problem))
	}
}

// mirrored gives the hash of the manifest that a Pod mirrors, or "".
func mirrored(pod *v1.Pod) string { return pod.Annotations[v1.MirrorPodAnnotationKey] }

func (s *Static) sync(ctx context.Context, nodeName string) error {
	instance, _ := s.fleet(nodeName)
	node, registered := s.nodes.Get("", nodeName)
	if !instance.Up() || !registered {
		return nil
	}
	var errs []error
	wanted := map[cache.ObjectName]bool{}
	for _, m := range *s.manifests.Load() {
		mirror := m.mirrorOn(node)
		wanted[cache.MetaObjectToName(mirror)] = true
		err := s.ensure(ctx, mirror)
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
			s.tellOnce(m.hash(), fmt.Errorf("%s: %w", m.source, err))
		}
		if !apierrors.IsInvalid(err) {
			errs = append(errs, err)
		}
	}
	for _, pod := range s.podsOn(nodeName) {
		if mirrored(pod) != "" && !wanted[cache.MetaObjectToName(pod)] {
			errs = append(errs, s.remove(ctx, pod))
		}
	}
	return errors.Join(errs...)
}

// ensure creates a mirror Pod, in place of one that is outdated or deleted.
func (s *Static) ensure(ctx context.Context, mirror *v1.Pod) error {
	current := func(pod *v1.Pod) bool { return mirrored(pod) == mirrored(mirror) && pod.DeletionTimestamp == nil }
	if pod, found := s.pods.Get(mirror.Namespace, mirror.Name); found && current(pod) {
		return nil
	}
	client := s.env.Client.CoreV1().Pods(mirror.Namespace)
	// The server validates before it looks for the name, so a manifest that it
	// refuses does not cost the Pod that is running.
	written, createErr := client.Create(ctx, mirror, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(createErr) {
		return s.pods.Await(ctx, written, createErr)
	}
	existing, err := client.Get(ctx, mirror.Name, metav1.GetOptions{})
	switch {
	case err != nil || current(existing):
		return component.IgnoreNotFound(err)
	case mirrored(existing) == "":
		return createErr // An ordinary Pod has the name.
	}
	return s.remove(ctx, existing) // The deletion brings on the next sync.
}

func (s *Static) remove(ctx context.Context, pod *v1.Pod) error {
	return component.IgnoreNotFound(s.env.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, component.AtOnce(pod)))
}

func (m manifest) mirrorOn(node *v1.Node) *v1.Pod {
	pod := &v1.Pod{Spec: *m.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: m.Namespace, Name: m.Name + "-" + node.Name, Labels: m.Labels,
		Annotations: labels.Merge(m.Annotations, labels.Set{
			v1.MirrorPodAnnotationKey: m.hash(), "kubernetes.io/config.hash": m.hash(), "kubernetes.io/config.source": "file",
		}),
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}},
	}}
	pod.Spec.NodeName = node.Name
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute})
	return pod
}
