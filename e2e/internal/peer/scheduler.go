package peer

// StartScheduler starts kube-scheduler with its client limits raised. It
// listens nowhere.
func StartScheduler(t T, kubeconfig string) *Process {
	t.Helper()
	return Command{Name: "kube-scheduler", Args: []string{
		"--kubeconfig", kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=100000", "--kube-api-burst=100000",
	}}.Start(t)
}
