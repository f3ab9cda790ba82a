package check

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
)

// Integer is any of the API's whole numbers.
type Integer interface{ ~int | ~int32 | ~int64 }

// AtLeast sets a lower bound on a number that may be absent.
func AtLeast[N Integer](f Field, value *N, least N) {
	if value != nil && *value < least {
		f.Invalid(*value, fmt.Sprintf("must be greater than or equal to %d", least))
	}
}

// Between sets inclusive bounds on a number that may be absent.
func Between[N Integer](f Field, value *N, least, most N) {
	if value != nil && (*value < least || *value > most) {
		f.Invalid(*value, validation.InclusiveRangeError(int(least), int(most)))
	}
}

// Counts holds the named counters under f to zero or more.
func Counts(f Field, counts map[string]int32) {
	for name, count := range Sorted(counts) {
		AtLeast(f.At(name), &count, 0)
	}
}

// Port checks a port number.
func (f Field) Port(port int32) {
	for _, why := range validation.IsValidPortNum(int(port)) {
		f.Invalid(port, why)
	}
}

// PortOrName checks a port given by number or by name.
func (f Field) PortOrName(port intstr.IntOrString) {
	if port.Type == intstr.String {
		f.Is(port.StrVal, validation.IsValidPortName)
		return
	}
	f.Port(port.IntVal)
}

// Protocol checks a transport protocol.
func (f Field) Protocol(protocol corev1.Protocol) {
	NeedOneOf(f, protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
}

// IP checks an IP address, and says whether it is one.
func (f Field) IP(value string) bool {
	faults := validation.IsValidIPForLegacyField(f.path, value, false, nil)
	f.Add(faults...)
	return len(faults) == 0
}

// ReachableIP checks an IP address that other hosts are meant to send to.
func (f Field) ReachableIP(value string) {
	if !f.IP(value) {
		return
	}
	ip := netutils.ParseIPSloppy(value)
	if ip.IsUnspecified() || ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast() {
		f.Invalid(value, "must not be an unspecified, loopback or link-local address")
	}
}

// CIDR checks an address range, and says whether it is one.
func (f Field) CIDR(value string) bool {
	faults := validation.IsValidCIDRForLegacyField(f.path, value, false, nil)
	f.Add(faults...)
	return len(faults) == 0
}

// OnePerFamily checks that a list of IPs or CIDRs has at most one IPv4 and one IPv6 entry.
func (f Field) OnePerFamily(values []string) {
	if len(values) > 2 || len(values) == 2 && strings.Contains(values[0], ":") == strings.Contains(values[1], ":") {
		f.Invalid(values, "may hold one entry for each IP family, and no more")
	}
}

// Quantity holds a quantity to zero or more.
func (f Field) Quantity(q resource.Quantity) {
	if q.Sign() < 0 {
		f.Invalid(q.String(), apivalidation.IsNegativeErrorMsg)
	}
}

// CountOrPercent checks a count or a percentage, and returns its number.
func (f Field) CountOrPercent(value *intstr.IntOrString) int {
	if value == nil {
		return 0
	}
	if value.Type == intstr.Int {
		AtLeast(f, &value.IntVal, 0)
		return int(value.IntVal)
	}
	f.Is(value.StrVal, validation.IsValidPercent)
	percent, _ := strconv.Atoi(strings.TrimSuffix(value.StrVal, "%")) // A fault was reported above.
	return percent
}

// Share is [Field.CountOrPercent] for a part of a whole, which cannot pass 100%.
func (f Field) Share(value *intstr.IntOrString) int {
	n := f.CountOrPercent(value)
	if n > 100 && value.Type == intstr.String {
		f.Invalid(value.StrVal, "must be at most 100%")
	}
	return n
}

// Labels checks label keys and values.
func (f Field) Labels(labels map[string]string) {
	f.Add(metavalidation.ValidateLabels(labels, f.path)...)
}

// Annotations checks annotation keys and their total size.
func (f Field) Annotations(annotations map[string]string) {
	f.Add(apivalidation.ValidateAnnotations(annotations, f.path)...)
}

// Selector checks a label selector that may be absent.
func (f Field) Selector(selector *metav1.LabelSelector) {
	f.Add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, f.path)...)
}

// Conditions checks a list of standard conditions.
func (f Field) Conditions(conditions []metav1.Condition) {
	f.Add(metavalidation.ValidateConditions(conditions, f.path)...)
}

// With applies one of apimachinery's validators that take a path.
func (f Field) With(value string, validate func(*field.Path, string) field.ErrorList) {
	f.Add(validate(f.path, value)...)
}

// Union checks a struct of pointers of which exactly one must be set, such as a VolumeSource.
// It returns the JSON name of the first that is.
func (f Field) Union(union any, what string) string {
	members := Members(union)
	if len(members) == 0 {
		f.Required("needs a " + what)
		return ""
	}
	for _, extra := range members[1:] {
		f.At(extra).Forbidden(fmt.Sprintf("only one %s is allowed, and %s is set", what, members[0]))
	}
	return members[0]
}

// Members returns the JSON names of the pointers that are set in a struct.
func Members(union any) []string {
	var names []string
	for member, value := range reflect.Indirect(reflect.ValueOf(union)).Fields() {
		if value.Kind() == reflect.Pointer && !value.IsNil() {
			names = append(names, jsonName(member))
		}
	}
	return names
}

// NoBacksteps is the [Format] of a path that has no ".." element.
func NoBacksteps(path string) []string {
	if slices.Contains(strings.Split(path, "/"), "..") {
		return []string{"must not contain '..'"}
	}
	return nil
}

// Relative is the [Format] of a path that does not start at the root.
func Relative(path string) []string {
	if strings.HasPrefix(path, "/") {
		return []string{"must not start with '/'"}
	}
	return nil
}

// Absolute is the [Format] of a path that starts at the root.
func Absolute(path string) []string {
	if !strings.HasPrefix(path, "/") {
		return []string{"must start with '/'"}
	}
	return nil
}

// NotIP is the [Format] of a host name that cannot be mistaken for an address.
func NotIP(host string) []string {
	if netutils.ParseIPSloppy(host) != nil {
		return []string{"must be a host name rather than an IP address"}
	}
	return nil
}

// Finalizer is the [Format] of a finalizer on a built-in kind: one of Kubernetes's own, or one with a domain.
func Finalizer(name string) []string {
	switch name {
	case string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents:
		return nil
	}
	return content.IsPrefixedLabelKey(name)
}

// Finalizers holds the finalizers in an object's metadata to [Finalizer].
func (f Field) Finalizers(obj metav1.Object) {
	for i, name := range obj.GetFinalizers() {
		f.At("metadata", "finalizers").Index(i).Is(name, Finalizer)
	}
}

// Shorter gives the [Format] of a string of at most limit bytes.
func Shorter(limit int) Format {
	return func(value string) []string {
		if len(value) > limit {
			return []string{content.MaxLenError(limit)}
		}
		return nil
	}
}

// Changed returns the JSON names of the fields in which two structs differ, other than those excepted.
// Inlined structs are not compared.
func Changed[T any](value, old *T, except ...string) []string {
	var names []string
	before := reflect.ValueOf(old).Elem()
	for member, now := range reflect.ValueOf(value).Elem().Fields() {
		name := jsonName(member)
		if name != "" && !slices.Contains(except, name) && !Equal(now.Interface(), before.FieldByIndex(member.Index).Interface()) {
			names = append(names, name)
		}
	}
	return names
}

func jsonName(member reflect.StructField) string {
	name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
	return name
}
