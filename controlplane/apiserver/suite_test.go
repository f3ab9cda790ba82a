package apiserver_test

import (
	"context"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/isobar-k8s/isobar/controlplane/apiserver"
)

func TestAPIServer(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(20 * time.Second)
	SetDefaultEventuallyPollingInterval(5 * time.Millisecond)
	RunSpecs(t, "API server")
}

var (
	create metav1.CreateOptions
	get    metav1.GetOptions
	list   metav1.ListOptions
	update metav1.UpdateOptions
	remove metav1.DeleteOptions
)

// cluster is a server with an administrator's clients.
type cluster struct {
	*apiserver.Server
	kubernetes.Interface
	dynamic dynamic.Interface
}

func start(ctx context.Context, opts apiserver.Options) cluster {
	GinkgoHelper()
	server := must(apiserver.Start(ctx, opts))
	DeferCleanup(server.Close)
	return cluster{server, clientFor(server.Config()), dynamic.NewForConfigOrDie(server.Config())}
}

func clientFor(config *rest.Config) kubernetes.Interface { return kubernetes.NewForConfigOrDie(config) }

func (c cluster) withToken(token string) kubernetes.Interface {
	config := c.Config()
	config.BearerToken = token
	return clientFor(config)
}

// raw starts a request to any path.
func (c cluster) raw(verb, path string) *rest.Request {
	return c.CoreV1().RESTClient().Verb(verb).AbsPath(path).SetHeader("Accept", "application/json").SetHeader("Content-Type", "application/json")
}

// add creates an object, given as YAML, under a plural name in its own group and version.
func (c cluster) add(ctx context.Context, plural, manifest string) (*unstructured.Unstructured, error) {
	GinkgoHelper()
	obj := parse(manifest)
	return c.resource(obj.GetAPIVersion(), plural).Namespace(obj.GetNamespace()).Create(ctx, obj, create)
}

func (c cluster) resource(apiVersion, plural string) dynamic.NamespaceableResourceInterface {
	return c.dynamic.Resource(must(schema.ParseGroupVersion(apiVersion)).WithResource(plural))
}

func (c cluster) addConfigMap(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	return c.CoreV1().ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: named(name), Immutable: new(false)}, create)
}

func parse(manifest string) *unstructured.Unstructured {
	GinkgoHelper()
	obj := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(strings.ReplaceAll(manifest, "\t", " ")), obj)).To(Succeed())
	return obj
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func failWith(reason metav1.StatusReason) OmegaMatcher {
	return WithTransform(apierrors.ReasonForError, Equal(reason))
}
