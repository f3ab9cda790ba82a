package folder_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/internal/folder"
)

func TestUsersFileIsNeitherReplacedNorRemoved(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	mine := filepath.Join(dir, folder.KubeconfigFile)
	g.Expect(os.WriteFile(mine, []byte("mine"), 0o600)).To(Succeed())
	held, err := folder.Acquire(dir)
	g.Expect(err).NotTo(HaveOccurred())
	_, err = held.Write(folder.KubeconfigFile, []byte("ours"))
	g.Expect(err).To(MatchError(ContainSubstring("is not Isobar's")))
	g.Expect(held.Release()).To(Succeed())
	g.Expect(os.ReadFile(mine)).To(BeEquivalentTo("mine"))
}

func TestScriptKeepsTextAsTextAndDropsAmbientCredentials(t *testing.T) {
	const awkward = "it's $(echo run) `x` \"y\" * \\ ~\nnext"
	env := folder.Env{"VALUE=" + awkward, "AWS_REGION=simulated"}
	ambient := []string{"PATH=" + os.Getenv("PATH"), "AWS_PROFILE=real", "AWS_ENDPOINT_URL_EC2=real", "GOOGLE_CLOUD_PROJECT=real", "KEPT=yes"}
	shell := exec.CommandContext(t.Context(), "sh", "-euc", env.Script()+"env")
	shell.Env = ambient
	sourced, err := shell.Output()

	g := NewWithT(t)
	g.Expect(err).NotTo(HaveOccurred())
	for _, result := range []string{string(sourced), strings.Join(env.Apply(ambient), "\n")} {
		g.Expect(result).To(And(ContainSubstring("VALUE="+awkward), ContainSubstring("AWS_REGION=simulated"), ContainSubstring("KEPT=yes"), Not(ContainSubstring("=real"))))
	}
}
