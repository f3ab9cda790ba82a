// Package networking describes the kinds of the group networking.k8s.io.
package networking

import (
	"cmp"
	"context"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/admit"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// classAnnotation chose an Ingress's class before spec.ingressClassName did.
const classAnnotation = "kubernetes.io/ingress.class"

type ingress = networkingv1.Ingress

// Ingresses describes the Ingress kind.
func Ingresses() registry.Definition {
	return registry.Resource[*ingress]{
		GroupVersion: networkingv1.SchemeGroupVersion, Plural: "ingresses", List: &networkingv1.IngressList{},
		ShortNames: []string{"ing"}, Namespaced: true,

		Generation: registry.SpecChanged[*ingress],
		Validate:   check.Object(validateIngress),
		ValidateCreate: check.Object(func(f check.Field, i *ingress) {
			if class, ok := i.Annotations[classAnnotation]; ok && class != ptr.Deref(i.Spec.IngressClassName, class) {
				f.At("annotations", classAnnotation).Invalid(class, "differs from spec.ingressClassName")
			}
		}),
		Status: &registry.Status[*ingress]{Validate: check.Anew(func(f check.Field, i *ingress) {
			check.Each(f.At("status", "loadBalancer", "ingress"), i.Status.LoadBalancer.Ingress, validateAddress)
		})},
		Setup: setUpIngresses,

		Columns: registry.Columns(
			cell.Text("Class", func(i *ingress) string { return cell.Or(i.Spec.IngressClassName, cell.None) }),
			cell.Text("Hosts", func(i *ingress) string {
				hosts := cell.Map(i.Spec.Rules, func(rule networkingv1.IngressRule) string { return rule.Host })
				return cmp.Or(cell.Few(slices.DeleteFunc(hosts, func(host string) bool { return host == "" })), "*")
			}),
			cell.Text("Address", func(i *ingress) string {
				addresses := cell.Map(i.Status.LoadBalancer.Ingress, func(a networkingv1.IngressLoadBalancerIngress) string { return cmp.Or(a.IP, a.Hostname) })
				return strings.Join(sets.List(sets.New(addresses...).Delete("")), ",")
			}),
			cell.Text("Ports", func(i *ingress) string {
				if len(i.Spec.TLS) > 0 {
					return "80, 443"
				}
				return "80"
			}),
		),
	}
}

func setUpIngresses(env *registry.Env, _ *registry.Store[*ingress]) error {
	classes := registry.StoreOf[*networkingv1.IngressClass](env)
	env.Admit(admit.Creating(func(ctx context.Context, i *ingress) (err error) {
		if i.Spec.IngressClassName == nil && !metav1.HasAnnotation(i.ObjectMeta, classAnnotation) {
			i.Spec.IngressClassName, err = admit.DefaultClass(ctx, classes, networkingv1.AnnotationIsDefaultIngressClass)
		}
		return err
	}))
	return nil
}

func validateIngress(f check.Field, i *ingress) {
	f, spec := f.At("spec"), &i.Spec
	if spec.DefaultBackend == nil && len(spec.Rules) == 0 {
		f.Invalid(spec.Rules, "needs rules or a defaultBackend")
	}
	f.At("ingressClassName").IfSet(spec.IngressClassName, content.IsDNS1123Subdomain)
	check.Opt(f.At("defaultBackend"), spec.DefaultBackend, validateBackend)
	check.Each(f.At("rules"), spec.Rules, func(f check.Field, rule *networkingv1.IngressRule) {
		f.At("host").May(rule.Host, isHost, check.NotIP)
		if rule.HTTP != nil {
			f.At("http", "paths").Some(len(rule.HTTP.Paths))
			check.Each(f.At("http", "paths"), rule.HTTP.Paths, validatePath)
		}
	})
	check.Each(f.At("tls"), spec.TLS, func(f check.Field, tls *networkingv1.IngressTLS) {
		for i, host := range tls.Hosts {
			f.At("hosts").Index(i).Is(host, isHost)
		}
		f.At("secretName").May(tls.SecretName, content.IsDNS1123Subdomain)
	})
}

func isHost(host string) []string {
	if strings.Contains(host, "*") {
		return validation.IsWildcardDNS1123Subdomain(host)
	}
	return content.IsDNS1123Subdomain(host)
}

func validatePath(f check.Field, path *networkingv1.HTTPIngressPath) {
	kind := ptr.Deref(path.PathType, "")
	check.NeedOneOf(f.At("pathType"), kind, networkingv1.PathTypeExact, networkingv1.PathTypeImplementationSpecific, networkingv1.PathTypePrefix)
	switch kind {
	case "":
		return
	case networkingv1.PathTypeExact, networkingv1.PathTypePrefix:
		f.At("path").Is(path.Path, check.Absolute, isCleanPath)
	case networkingv1.PathTypeImplementationSpecific:
		f.At("path").May(path.Path, check.Absolute)
	}
	validateBackend(f.At("backend"), &path.Backend)
}

func isCleanPath(path string) []string {
	if strings.Contains(path, "//") || strings.Contains(path+"/", "/./") || strings.Contains(strings.ToLower(path), "%2f") {
		return []string{"must not have an empty or '.' element, or an escaped slash"}
	}
	return check.NoBacksteps(path)
}

func validateBackend(f check.Field, backend *networkingv1.IngressBackend) {
	if len(check.Members(backend)) != 1 {
		f.Invalid("", "needs exactly one of service and resource")
		return
	}
	if other := backend.Resource; other != nil {
		f.At("resource", "kind").Need(other.Kind, content.IsPathSegmentName)
		f.At("resource", "name").Need(other.Name, content.IsPathSegmentName)
		return
	}
	f.At("service", "name").Need(backend.Service.Name, validation.IsDNS1035Label)
	switch port := backend.Service.Port; {
	case port.Name != "" && port.Number != 0:
		f.Invalid("", "a port has a name or a number, not both")
	case port.Name != "":
		f.At("service", "port", "name").Is(port.Name, validation.IsValidPortName)
	case port.Number != 0:
		f.At("service", "port", "number").Port(port.Number)
	default:
		f.Required("the port needs a name or a number")
	}
}

func validateAddress(f check.Field, address *networkingv1.IngressLoadBalancerIngress) {
	f.At("hostname").May(address.Hostname, content.IsDNS1123Subdomain, check.NotIP)
	if address.IP != "" {
		f.At("ip").IP(address.IP)
	}
}

// IngressClasses describes the IngressClass kind.
func IngressClasses() registry.Definition {
	type class = networkingv1.IngressClass
	return registry.Resource[*class]{
		GroupVersion: networkingv1.SchemeGroupVersion, Plural: "ingressclasses", List: &networkingv1.IngressClassList{},

		Default: func(c *class) {
			if c.Spec.Parameters != nil {
				fill.Nil(&c.Spec.Parameters.Scope, networkingv1.IngressClassParametersReferenceScopeCluster)
			}
		},
		Generation: registry.SpecChanged[*class],
		Validate: check.Object(func(f check.Field, c *class) {
			f.At("spec", "controller").With(c.Spec.Controller, validation.IsDomainPrefixedPath)
			if parameters := c.Spec.Parameters; parameters != nil {
				f.At("spec", "parameters", "kind").Need(parameters.Kind, content.IsPathSegmentName)
				f.At("spec", "parameters", "name").Need(parameters.Name, content.IsPathSegmentName)
			}
		}),
		ValidateUpdate: check.Change(func(f check.Field, c, old *class) {
			f.At("spec", "controller").Immutable(c.Spec.Controller, old.Spec.Controller)
		}),
		Columns: registry.Columns(
			cell.Text("Controller", func(c *class) string { return c.Spec.Controller }),
			cell.Text("Parameters", func(c *class) string {
				if p := c.Spec.Parameters; p != nil {
					return schema.GroupKind{Group: ptr.Deref(p.APIGroup, ""), Kind: p.Kind}.String() + "/" + p.Name
				}
				return cell.None
			}),
		),
	}
}
