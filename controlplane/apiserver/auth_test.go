package apiserver_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/isobar-k8s/isobar/controlplane/apiserver"
)

func binding(name, clusterRole, user string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: named(name), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: clusterRole},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}
}

func (c cluster) bind(ctx context.Context, clusterRole, user string) {
	GinkgoHelper()
	must(c.RbacV1().RoleBindings("default").Create(ctx, binding(clusterRole, clusterRole, user), create))
}

func (c cluster) token(ctx context.Context, namespace, account string, spec authenticationv1.TokenRequestSpec) string {
	GinkgoHelper()
	accounts := c.CoreV1().ServiceAccounts(namespace)
	must(accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: named(account)}, create))
	return must(accounts.CreateToken(ctx, account, &authenticationv1.TokenRequest{Spec: spec}, create)).Status.Token
}

func listPods(ctx context.Context, client kubernetes.Interface, namespace string) error {
	return errorOf(client.CoreV1().Pods(namespace).List(ctx, list))
}

var _ = Describe("Access", func() {
	var (
		c   cluster
		ann kubernetes.Interface
	)
	forbidden, unauthorized := failWith(metav1.StatusReasonForbidden), failWith(metav1.StatusReasonUnauthorized)
	BeforeEach(func(ctx context.Context) {
		c = start(ctx, apiserver.Options{})
		ann = clientFor(must(c.ConfigFor("ann", "testers")))
	})

	It("follows a binding from the next request on, in its namespace only", func(ctx context.Context) {
		must(ann.Discovery().ServerGroups())
		Expect(listPods(ctx, ann, "default")).To(forbidden)
		c.bind(ctx, "view", "ann")
		Expect(listPods(ctx, ann, "default")).To(Succeed())
		Expect(listPods(ctx, ann, "kube-system")).To(forbidden)
		Expect(listPods(ctx, ann, "")).To(forbidden)
		Expect(errorOf(ann.CoreV1().Secrets("default").List(ctx, list))).To(forbidden)
		Expect(c.RbacV1().RoleBindings("default").Delete(ctx, "view", remove)).To(Succeed())
		Expect(listPods(ctx, ann, "default")).To(forbidden)
	})

	DescribeTable("by a rule", func(ctx context.Context, asked authorizationv1.ResourceAttributes, want bool) {
		must(c.add(ctx, "clusterroles", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r}, rules: [
			{verbs: [get], apiGroups: [""], resources: [secrets], resourceNames: [one]},
			{verbs: ["*"], apiGroups: [apps], resources: ["*/scale", replicasets]}]}`))
		c.bind(ctx, "r", "ann")
		asked.Namespace = "default"
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &asked}}
		Expect(ann.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, create)).To(HaveField("Status.Allowed", want))
	},
		Entry("reaches a listed name", authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Name: "one"}, true),
		Entry("stops at other names", authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Name: "two"}, false),
		Entry("stops at other verbs", authorizationv1.ResourceAttributes{Verb: "delete", Resource: "secrets", Name: "one"}, false),
		Entry("stops at other groups", authorizationv1.ResourceAttributes{Verb: "get", Resource: "replicasets"}, false),
		Entry("reaches a subresource of anything", authorizationv1.ResourceAttributes{Verb: "patch", Group: "apps", Resource: "deployments", Subresource: "scale"}, true),
		Entry("does not reach the parent", authorizationv1.ResourceAttributes{Verb: "patch", Group: "apps", Resource: "deployments"}, false),
		Entry("does not reach a subresource", authorizationv1.ResourceAttributes{Verb: "get", Group: "apps", Resource: "replicasets", Subresource: "status"}, false),
	)

	It("cannot be granted by one who lacks it", func(ctx context.Context) {
		c.bind(ctx, "admin", "ann")
		must(ann.RbacV1().RoleBindings("default").Create(ctx, binding("less", "view", "bob"), create))
		Expect(errorOf(ann.RbacV1().RoleBindings("default").Create(ctx, binding("more", "cluster-admin", "ann"), create))).To(forbidden)
		role := &rbacv1.Role{ObjectMeta: named("r"), Rules: []rbacv1.PolicyRule{{Verbs: []string{"create"}, APIGroups: []string{""}, Resources: []string{"resourcequotas"}}}}
		Expect(errorOf(ann.RbacV1().Roles("default").Create(ctx, role, create))).To(MatchError(ContainSubstring(`Resources:["resourcequotas"]`)))
	})

	It("grows with the roles that are aggregated", func(ctx context.Context) {
		must(c.add(ctx, "clusterroles", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
			metadata: {name: r, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}},
			rules: [{verbs: [get], apiGroups: [example.com], resources: [widgets]}]}`))
		c.bind(ctx, "admin", "ann")
		review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: "default"}}
		Eventually(ann.AuthorizationV1().SelfSubjectRulesReviews().Create).WithArguments(ctx, review, create).
			Should(HaveField("Status.ResourceRules", ContainElement(HaveField("Resources", ConsistOf("widgets")))))
	})

	It("may be borrowed only with the verb impersonate", func(ctx context.Context) {
		admin, user := c.Config(), must(c.ConfigFor("bob"))
		admin.Impersonate.UserName, user.Impersonate.UserName = "ann", "ann"
		Expect(clientFor(admin).AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, create)).
			To(HaveField("Status.UserInfo.Username", "ann"))
		Expect(listPods(ctx, clientFor(admin), "default")).To(forbidden)
		Expect(errorOf(clientFor(user).Discovery().ServerVersion())).To(forbidden)
	})

	It("comes with a controller's ServiceAccount, and ends with it", func(ctx context.Context) {
		controller := c.withToken(c.token(ctx, "kube-system", "service-controller", authenticationv1.TokenRequestSpec{}))
		must(controller.CoreV1().Services("").List(ctx, list))
		Expect(listPods(ctx, controller, "")).To(forbidden)
		Expect(c.CoreV1().ServiceAccounts("kube-system").Delete(ctx, "service-controller", remove)).To(Succeed())
		c.token(ctx, "kube-system", "service-controller", authenticationv1.TokenRequestSpec{})
		Expect(listPods(ctx, controller, "")).To(unauthorized)
	})

	It("holds a token to its audience, its object and its cluster", func(ctx context.Context) {
		must(c.CoreV1().Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: named("s")}, create))
		token := c.token(ctx, "default", "app", authenticationv1.TokenRequestSpec{
			Audiences: []string{"vault"}, BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: "s"},
		})
		review := func(c cluster) authenticationv1.TokenReviewStatus {
			spec := authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{"vault"}}
			return must(c.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{Spec: spec}, create)).Status
		}
		Expect(listPods(ctx, c.withToken(token), "default")).To(unauthorized)
		Expect(review(c).User.Username).To(Equal("system:serviceaccount:default:app"))
		Expect(review(start(ctx, apiserver.Options{})).Error).To(Equal("invalid bearer token"))
		Expect(c.CoreV1().Secrets("default").Delete(ctx, "s", remove)).To(Succeed())
		Expect(review(c).Authenticated).To(BeFalse())
	})
})
