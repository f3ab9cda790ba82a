package lists_test

import (
	"bytes"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/lists"
)

// The same object appears in changing states and versions, and each list is written twice.
func TestCachedListsEqualTheLibrarys(t *testing.T) {
	plain, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeJSON)
	cached, _ := runtime.SerializerInfoForMediaType(lists.NewSerializer(scheme.Codecs, &lists.Cache{}).SupportedMediaTypes(), runtime.ContentTypeJSON)
	random := randfill.NewWithSeed(1).NumElements(0, 3).Funcs(func(*metav1.FieldsV1, randfill.Continue) {})
	for round := range 50 {
		same := metav1.ObjectMeta{UID: "same", ResourceVersion: strconv.Itoa(round)}
		older, newer := &corev1.EventList{}, &eventsv1.EventList{}
		random.Fill(older)
		random.Fill(newer)
		older.Items, newer.Items = append(older.Items, corev1.Event{ObjectMeta: same}), append(newer.Items, eventsv1.Event{ObjectMeta: same})
		for _, list := range []runtime.Object{older, older, newer, newer, older, &corev1.EventList{}, &metav1.Status{}} {
			want, _ := runtime.Encode(plain.Serializer, list)
			if got, err := runtime.Encode(cached.Serializer, list); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("got %s (%v), want %s", got, err, want)
			}
		}
	}
}
