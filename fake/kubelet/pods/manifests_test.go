package pods

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func podJSON(name string) string {
	return `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "` + name + `"}}`
}

func podYAML(name string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata:\n  name: " + name + "\n"
}

func TestFolderGivesGoodPodsAndNamesBadOnes(t *testing.T) {
	for _, test := range []struct{ file, text, pods, problem string }{
		{"documents.yaml", "---\n" + podYAML("a") + "---\n# Nothing.\n---\n" + podYAML("b"), "a b", ""},
		{"windows.yaml", "\ufeff" + strings.ReplaceAll(podYAML("a"), "\n", "\r\n"), "a", ""},
		{"stream.JSON", "\ufeff" + podJSON("a") + "\n" + podJSON("b"), "a b", ""},
		{"no-extension", podJSON("a"), "a", ""},
		{"list.yaml", "apiVersion: v1\nkind: List\nitems: [" + podJSON("a") + "," + podJSON("") + "]", "a", "list.yaml: line 1: item 2: the Pod has no name"},
		{"typed.json", `{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "a"}}]}`, "a", ""},
		{".swap", "junk", "", ""},
		{"field.yaml", podYAML("a") + "---\n" + podYAML("b") + "spek: {}", "a", `field.yaml: line 6: strict decoding error: unknown field "spek"`},
		{"kind.yaml", "apiVersion: v1\nkind: Secret", "", "kind.yaml: line 1: a Secret is not a Pod"},
		{"syntax.json", podJSON("a") + "\n{\n,}", "a", "syntax.json: line 3: invalid character"},
		{"twice.yaml", podYAML("a") + "---\n" + podYAML("a"), "a", "twice.yaml: line 6: the Pod default/a is already defined"},
		{"huge.yaml", strings.Repeat("#", 2<<20), "", "huge.yaml is larger than the limit"},
	} {
		f := folder{path: t.TempDir()}
		if err := os.WriteFile(filepath.Join(f.path, test.file), []byte(test.text), 0o600); err != nil {
			t.Fatal(err)
		}
		manifests, problems, err := f.read()
		var names []string
		for _, m := range manifests {
			names = append(names, m.Name)
		}
		problem := errors.Join(append(problems, err)...)
		if strings.Join(names, " ") != test.pods || (problem == nil) != (test.problem == "") || (problem != nil && !strings.Contains(problem.Error(), test.problem)) {
			t.Errorf("%s: got %q and %v, want %q and %q", test.file, names, problem, test.pods, test.problem)
		}
	}
}

func TestScript(t *testing.T) {
	got, err := parseScript(" Slow, unready  failing=3,stop=2s")
	if want := (script{start: 30 * time.Second, stop: 2 * time.Second, unready: true, exitCode: 3}); err != nil || got != want {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
	for _, bad := range []string{"slow=5", "slow=-1s", "failing=0", "failing=256", "run", "unready=false", "fast"} {
		if _, err := parseScript(bad); err == nil || !strings.Contains(err.Error(), bad) {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}

func FuzzManifests(f *testing.F) {
	f.Add(podYAML("a") + "---\napiVersion: v1\nkind: List\nitems: [" + podJSON("b") + "]")
	f.Add(podJSON("a"))
	f.Fuzz(func(t *testing.T, text string) {
		asYAML, _ := splitYAML([]byte(text))
		asJSON, _ := splitJSON([]byte(text))
		for _, doc := range append(asYAML, asJSON...) {
			if pods, _ := decodePods(doc.text, true); doc.line < 1 || (len(pods) > 0 && pods[0].Name == "") {
				t.Errorf("line %d gave %v", doc.line, pods)
			}
		}
	})
}
