package scheduler

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func load(t *testing.T, text string) (Policy, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadPolicy(path)
}

func TestPolicyFileReadsAlikeHoweverItIsSaved(t *testing.T) {
	const clean = "scores:\n- name: nodeLabel\n  weight: 3\n  labels: [ssd]\n"
	want := Policy{Filters: DefaultPolicy().Filters, Scores: []Score{{Name: "nodeLabel", Weight: 3, Labels: []string{"ssd"}}}}
	for name, text := range map[string]string{
		"clean":        clean,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"separators":   "---\n\n" + clean + "---\n",
		"JSON":         "{\n\t\"scores\": [{\"name\": \"nodeLabel\", \"weight\": 3, \"labels\": [\"ssd\"]}]\n}",
	} {
		got, err := load(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestBadPolicyIsReportedByNameAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"filters:\n- name: taints\n- name: tains":        `line 3: no filter "tains"; the filters are: diskConflicts,`,
		"filters:\n- name: serviceAffinity":              "line 2: the filter serviceAffinity needs labels",
		"filters:\n- {name: taints, labels: [a]}":        "line 2: the filter taints takes no labels",
		"filters:\n- {name: nodeLabel, labels: ['a b']}": `line 2: "a b" is not a label key`,
		"scores:\n\n- name: leastRequested":              "line 3: the score leastRequested needs a weight",
		"scores:\n- name: leastRequested\n  wieght: 1":   "line 3: field wieght not found",
		"scores: []\n---\nfilters: []":                   "line 2: a policy file holds one document",
		"scores:\n\t- name: x":                           "yaml: line 2",
		"# Empty.":                                       "line 1: the policy has neither",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "policy.yaml: "+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParsePolicy(f *testing.F) {
	f.Add("filters:\n- {name: nodeLabel, labels: [a], absent: true}\nscores: [{name: zoneSpreading, weight: 2}]\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		if policy, err := parsePolicy([]byte(text)); err == nil {
			if _, err := newPlacer(nil, policy); err != nil {
				t.Errorf("a policy that was read cannot be used: %v", err)
			}
		}
	})
}
