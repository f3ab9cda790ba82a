//go:build peers

package differential_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

// The files in testdata are scripts. Each line is one of:
//
//	kind NAME PATH OBJECT    declares a kind, with a valid object of it, and makes it the current one
//	let NAME TEXT            replaces $NAME in the rest of the file
//	CODE TITLE: STEP | STEP  a case; CODE is what kube-apiserver answers to its last step
//	!CODE TITLE: ...         a case whose last step is a known difference, listed in the docs by its title
//	every TITLE: ...         a case for each kind, whatever kube-apiserver answers
//	random STEP              a step that random sequences on the current kind may draw
//
// A step is VERB[+ENCODING][@KIND][/SUBRESOURCE][?QUERY] and then edits, as in
//
//	put/status status.phase: Running, spec.ports.0.port: 81
//
// Edits are a YAML map whose keys are paths; a null removes the field. See [session.request] for the verbs.
// A step that starts with ~ is repeated until the servers agree, as kube-apiserver's admission reads from caches.
// $NAME and $NS are the case's own name and namespace.

// kind is a resource and a valid object of it.
type kind struct {
	name   string
	path   string
	object string
	// random are the steps that sequences draw from.
	random []step
}

type testCase struct {
	kind    *kind
	title   string
	code    int
	differs bool
	steps   []step
}

type step struct {
	text                                     string
	verb, encoding, kind, subresource, query string
	edits                                    string
	repeat                                   bool
}

type script struct {
	kinds map[string]*kind
	cases []testCase
	// common are the cases for every kind.
	common []testCase
}

var (
	casePattern = regexp.MustCompile(`^(!?)(\d{3}|every) ([^:]+): (.*)$`)
	stepPattern = regexp.MustCompile(`^(~?)([a-z]+)(?:\+(\w+))?(?:@(\w+))?(/\w+)?(?:\?(\S+))?(?: (.*))?$`)
)

func loadScript(t *testing.T) *script {
	t.Helper()
	files, err := filepath.Glob("testdata/*.txt")
	must(t, err)
	s := &script{kinds: map[string]*kind{}}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		s.parse(t, string(text))
	}
	for _, name := range slices.Sorted(maps.Keys(s.kinds)) {
		for _, c := range s.common {
			c.kind = s.kinds[name]
			s.cases = append(s.cases, c)
		}
	}
	return s
}

func (s *script) parse(t *testing.T, text string) {
	var current *kind
	var macros []string
	for line := range strings.Lines(text) {
		line = strings.NewReplacer(macros...).Replace(strings.TrimSpace(line))
		word, tail, _ := strings.Cut(line, " ")
		switch match := casePattern.FindStringSubmatch(line); {
		case word == "" || word == "#":
		case word == "let":
			name, value, _ := strings.Cut(tail, " ")
			macros = append(macros, "$"+name, value)
		case word == "kind":
			parts := strings.SplitN(tail, " ", 3)
			current = &kind{name: parts[0], path: parts[1], object: parts[2]}
			s.kinds[current.name] = current
		case word == "random":
			current.random = append(current.random, parseStep(t, tail))
		case match != nil:
			c := testCase{kind: current, title: match[3], differs: match[1] != "", code: int(intstr.Parse(match[2]).IntVal)}
			for text := range strings.SplitSeq(match[4], " | ") {
				c.steps = append(c.steps, parseStep(t, text))
			}
			if word == "every" {
				s.common = append(s.common, c)
			} else {
				s.cases = append(s.cases, c)
			}
		default:
			t.Fatalf("cannot read the line %q", line)
		}
	}
}

func parseStep(t *testing.T, text string) step {
	m := stepPattern.FindStringSubmatch(text)
	if m == nil {
		t.Fatalf("cannot read the step %q", text)
	}
	return step{text: text, repeat: m[1] != "", verb: m[2], encoding: m[3], kind: m[4], subresource: m[5], query: m[6], edits: m[7]}
}

// edit applies edits to a decoded JSON object. In a patch, a null is kept, for the server to act on.
func edit(t *testing.T, object any, edits string, keepNulls bool) any {
	var values map[string]any
	must(t, yaml.UnmarshalStrict([]byte("{"+edits+"}"), &values))
	for _, path := range slices.Sorted(maps.Keys(values)) {
		object = setPath(object, strings.Split(path, "."), values[path], keepNulls)
	}
	return object
}

func setPath(node any, path []string, value any, keepNulls bool) any {
	if len(path) == 0 {
		return value
	}
	if i, err := strconv.Atoi(path[0]); err == nil {
		list, _ := node.([]any)
		for len(list) <= i {
			list = append(list, nil)
		}
		list[i] = setPath(list[i], path[1:], value, keepNulls)
		return list
	}
	fields, ok := node.(map[string]any)
	if !ok {
		fields = map[string]any{}
	}
	if fields[path[0]] = setPath(fields[path[0]], path[1:], value, keepNulls); fields[path[0]] == nil && !keepNulls {
		delete(fields, path[0])
	}
	return fields
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
