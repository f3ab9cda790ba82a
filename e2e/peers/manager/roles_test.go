//go:build peers

package manager

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/internal/folder"
)

// grant gives a ServiceAccount of kube-system its roles.
type grant func(t peer.T, server *peer.APIServer, account string)

// chart installs all that the Helm chart renders. No Pod runs, so only its roles matter.
func chart(values string) grant {
	return func(t peer.T, server *peer.APIServer, account string) {
		peer.Command{Name: "helm", Args: []string{
			"install", account, filepath.Join(peer.Root(t), "deploy", "chart"), "--namespace=kube-system", "--kubeconfig", server.Kubeconfig,
			"--set", "image=example.com/isobar:1,cloudConfig=[global],replicas=0," + values,
		}}.Run(t)
	}
}

// rule is written as "GROUP RESOURCES VERBS [NAMES]", with commas inside each.
func rules(lines ...string) []rbacv1.PolicyRule {
	var all []rbacv1.PolicyRule
	for _, line := range lines {
		fields := strings.Fields(line)
		rule := rbacv1.PolicyRule{
			APIGroups: []string{strings.TrimPrefix(fields[0], "core")}, Resources: strings.Split(fields[1], ","), Verbs: strings.Split(fields[2], ","),
		}
		if len(fields) > 3 {
			rule.ResourceNames = strings.Split(fields[3], ",")
		}
		all = append(all, rule)
	}
	return all
}

// The stock roles, less the kinds that no cloud controller reads.

func awsRules() []string {
	return []string{
		"core events create,patch,update", "core nodes *", "core nodes/status patch",
		"core services,services/status list,watch,patch,update", "coordination.k8s.io leases create,get,list,watch,update",
	}
}

func awsChartRole(t peer.T, server *peer.APIServer, account string) {
	bind(t, server, account, append(awsRules(), "core serviceaccounts,serviceaccounts/token create")...)
}

func kopsAWSRole(t peer.T, server *peer.APIServer, account string) {
	bind(t, server, account, append(awsRules(),
		"core serviceaccounts create,get", "core serviceaccounts/token create node-controller,service-controller,route-controller")...)
}

func kopsGCERoles(t peer.T, server *peer.APIServer, account string) {
	bind(t, server, account,
		"core events create,patch,update", "core services/status,nodes/status patch,update", "core nodes get,update,patch",
		"coordination.k8s.io leases create,get,update", "core serviceaccounts create,get,update", "core serviceaccounts/token create",
		"core namespaces get", "authentication.k8s.io tokenreviews create", "* * list,watch")
	bind(t, server, "cloud-provider", "core configmaps create,get,patch,update,list,watch", "core events create,patch,update", "core services/status patch,update")
}

func bind(t peer.T, server *peer.APIServer, account string, lines ...string) {
	g, ctx, client := NewWithT(t), context.Background(), kubernetes.NewForConfigOrDie(server.Config)
	meta, create := metav1.ObjectMeta{Name: account}, metav1.CreateOptions{}
	g.Expect(client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).Create(ctx, &v1.ServiceAccount{ObjectMeta: meta}, create)).NotTo(BeNil())
	g.Expect(client.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules(lines...)}, create)).NotTo(BeNil())
	g.Expect(client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: account},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: metav1.NamespaceSystem, Name: account}},
	}, create)).NotTo(BeNil())
}

// kubeconfigOf gives the path of a kubeconfig with a ServiceAccount's token.
func kubeconfigOf(t peer.T, server *peer.APIServer, account string) string {
	g := NewWithT(t)
	token, err := kubernetes.NewForConfigOrDie(server.Config).CoreV1().ServiceAccounts(metav1.NamespaceSystem).
		CreateToken(context.Background(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	config := rest.AnonymousClientConfig(server.Config)
	config.BearerToken = token.Status.Token
	content, err := folder.Kubeconfig(config)
	g.Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(t.TempDir(), "kubeconfig")
	g.Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
	return path
}
