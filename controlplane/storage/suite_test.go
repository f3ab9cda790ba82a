package storage

import (
	"context"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/storage"
	suite "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
)

func podResource() Resource {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.SchemeGroupVersion)
	utilruntime.Must(example.AddToScheme(scheme))
	utilruntime.Must(examplev1.AddToScheme(scheme))
	proto := protobuf.NewSerializer(scheme, scheme)
	return Resource{
		Name: example.Resource("pods"), Prefix: "/pods/",
		Codec:   serializer.NewCodecFactory(scheme).CodecForVersions(proto, proto, examplev1.SchemeGroupVersion, runtime.InternalGroupVersioner),
		New:     func() runtime.Object { return &example.Pod{} },
		NewList: func() runtime.Object { return &example.PodList{} },
		Fields:  storage.IndexerFuncs{"spec.nodeName": func(obj runtime.Object) string { return obj.(*example.Pod).Spec.NodeName }},
	}
}

func openPods(t *testing.T) *handle {
	t.Helper()
	memory := NewMemory()
	t.Cleanup(memory.Close)
	pods, err := memory.Open(podResource())
	if err != nil {
		t.Fatal(err)
	}
	return pods.(*handle)
}

func (h *handle) compactTo(_ context.Context, t *testing.T, resourceVersion string) {
	revision, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	h.table.mu.Lock()
	defer h.table.mu.Unlock()
	h.table.compact(revision)
	h.table.revision.Add(1) // the suite expects the write with which etcd's compactor records its work
}

// writeElsewhere acts as a write to another resource does.
func (h *handle) writeElsewhere(context.Context, *testing.T) int64 {
	return int64(h.table.revision.Add(1))
}

// checkStored requires what the etcd store promises of the stored bytes.
func (h *handle) checkStored(_ context.Context, t *testing.T, key string) {
	stored, err := runtime.Decode(h.Codec, h.table.get(key).data)
	if err != nil {
		t.Fatal(err)
	}
	if pod := stored.(*example.Pod); pod.ResourceVersion != "" || pod.GetSelfLink() != "" {
		t.Errorf("stored with resourceVersion %q and selfLink %q", pod.ResourceVersion, pod.GetSelfLink())
	}
}

// TestLibrarySuite runs the cases of k8s.io/apiserver that apply to any store.
// The others are listed, with the reason, in docs/apiserver.md.
func TestLibrarySuite(t *testing.T) {
	type ctx = context.Context
	plain := map[string]func(ctx, *testing.T, storage.Interface){
		"CreateWithTTL":                              suite.RunTestCreateWithTTL,
		"CreateWithKeyExist":                         suite.RunTestCreateWithKeyExist,
		"Get":                                        suite.RunTestGet,
		"UnconditionalDelete":                        suite.RunTestUnconditionalDelete,
		"ConditionalDelete":                          suite.RunTestConditionalDelete,
		"DeleteWithSuggestion":                       suite.RunTestDeleteWithSuggestion,
		"DeleteWithSuggestionAndConflict":            suite.RunTestDeleteWithSuggestionAndConflict,
		"DeleteWithConflict":                         suite.RunTestDeleteWithConflict,
		"DeleteWithSuggestionOfDeletedObject":        suite.RunTestDeleteWithSuggestionOfDeletedObject,
		"ValidateDeletionWithSuggestion":             suite.RunTestValidateDeletionWithSuggestion,
		"ValidateDeletionWithOnlySuggestionValid":    suite.RunTestValidateDeletionWithOnlySuggestionValid,
		"PreconditionalDeleteWithSuggestion":         suite.RunTestPreconditionalDeleteWithSuggestion,
		"PreconditionalDeleteWithOnlySuggestionPass": suite.RunTestPreconditionalDeleteWithOnlySuggestionPass,
		"GetListRecursivePrefix":                     suite.RunTestGetListRecursivePrefix,
		"GuaranteedUpdateWithTTL":                    suite.RunTestGuaranteedUpdateWithTTL,
		"GuaranteedUpdateWithConflict":               suite.RunTestGuaranteedUpdateWithConflict,
		"GuaranteedUpdateWithSuggestionAndConflict":  suite.RunTestGuaranteedUpdateWithSuggestionAndConflict,
		"ListPaging":                                 suite.RunTestListPaging,
		"NamespaceScopedList":                        suite.RunTestNamespaceScopedList,
		"KeySchema":                                  suite.RunTestKeySchema,
		"Watch":                                      suite.RunTestWatch,
		"DeleteTriggerWatch":                         suite.RunTestDeleteTriggerWatch,
		"WatchFromNonZero":                           suite.RunTestWatchFromNonZero,
		"DelayedWatchDelivery":                       suite.RunTestDelayedWatchDelivery,
		"WatchContextCancel":                         suite.RunTestWatchContextCancel,
		"WatcherTimeout":                             suite.RunTestWatcherTimeout,
		"WatchDeleteEventObjectHaveLatestRV":         suite.RunTestWatchDeleteEventObjectHaveLatestRV,
		"WatchInitializationSignal":                  suite.RunTestWatchInitializationSignal,
		"ClusterScopedWatch":                         suite.RunTestClusterScopedWatch,
		"NamespaceScopedWatch":                       suite.RunTestNamespaceScopedWatch,
		"WatchBookmarksWithCorrectResourceVersion":   suite.RunTestOptionalWatchBookmarksWithCorrectResourceVersion,
		"SendInitialEventsBackwardCompatibility":     suite.RunSendInitialEventsBackwardCompatibility,
		"WatchSemantics":                             suite.RunWatchSemantics,
		"WatchSemanticInitialEventsExtended":         suite.RunWatchSemanticInitialEventsExtended,
		"WatchListMatchSingle":                       suite.RunWatchListMatchSingle,
	}
	cases := map[string]func(ctx, *testing.T, *handle){
		"Create":                   func(c ctx, t *testing.T, h *handle) { suite.RunTestCreate(c, t, h, h.checkStored) },
		"List":                     func(c ctx, t *testing.T, h *handle) { suite.RunTestList(c, t, h, h.compactTo, false, nil) },
		"ListContinuation":         func(c ctx, t *testing.T, h *handle) { suite.RunTestListContinuation(c, t, h, nil) },
		"ListPaginationRareObject": func(c ctx, t *testing.T, h *handle) { suite.RunTestListPaginationRareObject(c, t, h, nil) },
		"ListContinuationWithFilter": func(c ctx, t *testing.T, h *handle) {
			suite.RunTestListContinuationWithFilter(c, t, h, nil)
		},
		"ListInconsistentContinuation": func(c ctx, t *testing.T, h *handle) {
			suite.RunTestListInconsistentContinuation(c, t, h, h.compactTo)
		},
		"ConsistentList": func(c ctx, t *testing.T, h *handle) {
			suite.RunTestConsistentList(c, t, h, h.writeElsewhere, false, true, false)
		},
		"GetListNonRecursive": func(c ctx, t *testing.T, h *handle) { suite.RunTestGetListNonRecursive(c, t, h.writeElsewhere, h) },
		"CompactRevision": func(c ctx, t *testing.T, h *handle) {
			suite.RunTestCompactRevision(c, t, h, h.writeElsewhere, h.compactTo)
		},
		"Stats": func(c ctx, t *testing.T, h *handle) {
			suite.RunTestStats(c, t, h, h.Codec, identity.NewEncryptCheckTransformer(), false)
		},
		"WatchFromZero":               func(c ctx, t *testing.T, h *handle) { suite.RunTestWatchFromZero(c, t, h, h.compactTo) },
		"WatchDispatchBookmarkEvents": func(c ctx, t *testing.T, h *handle) { suite.RunTestWatchDispatchBookmarkEvents(c, t, h, true) },
	}
	for name, run := range plain {
		cases[name] = func(c ctx, t *testing.T, h *handle) { run(c, t, h) }
	}
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			// These set a feature gate, which is global, and Get's object lives for only a second.
			if !strings.HasPrefix(name, "WatchSemantic") && name != "WatchListMatchSingle" && name != "Get" {
				t.Parallel()
			}
			run(t.Context(), t, openPods(t))
		})
	}
}
