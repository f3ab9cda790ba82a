package filter_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/isobar-k8s/isobar/fake/gce/internal/filter"
)

type named struct {
	Name string `json:"name"`
}

type item struct {
	named
	Description string  `json:"description,omitempty"`
	Priority    *int32  `json:"priority"`
	Disabled    bool    `json:"disabled"`
	Interfaces  []named `json:"interfaces"`
}

func items() []*item {
	return []*item{
		{named: named{"a"}, Description: `two "words"`, Priority: new(int32(9))},
		{named: named{"ab"}, Priority: new(int32(1000)), Disabled: true},
		{named: named{"c"}, Interfaces: []named{{"nic0"}, {"nic1"}}},
	}
}

func TestMatches(t *testing.T) {
	for text, want := range map[string]string{
		``:                                "a ab c",
		`name eq a`:                       "a",
		`name eq a|c`:                     "a c",
		`name eq (a|c)b?`:                 "a ab c",
		`name ne .*b`:                     "a c",
		`name eq 'a\w'`:                   "ab",
		`description eq two "words"`:      "a",
		`description eq "two \"words\""`:  "a",
		`(name eq (a|c).*) (name ne "a")`: "ab c",
		`name=a`:                          "a",
		`name = a.`:                       "",
		`name = a*`:                       "a ab",
		`name != a`:                       "ab c",
		`disabled = true`:                 "ab",
		`priority > 10`:                   "ab",
		`priority <= 9`:                   "a",
		`name >= ab`:                      "ab c",
		`description:*`:                   "a",
		`interfaces.name:nic1`:            "c",
		`(name = a) OR (name = "c")`:      "a c",
		`(name = a*) (disabled = false)`:  "a",
		`name = c OR name = ab AND priority > 10`: "ab",
	} {
		match, err := filter.Compile(text, &item{})
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		var got []string
		for _, item := range items() {
			if match(item) {
				got = append(got, item.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s matches %q, want %q", text, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`colour = red`:                         `"colour"`,
		`name.first = a`:                       `"name.first"`,
		`name`:                                 "expected a field",
		`name =`:                               "value is missing",
		`name = a AND`:                         "expected a field",
		`name = "a`:                            "quote is not closed",
		`(name = a`:                            "parenthesis is not closed",
		`name = a)`:                            "unexpected",
		`name eq [`:                            "missing closing ]",
		`name eq "a)|(b"`:                      "unexpected )",
		`(name eq a) (name = a)`:               "cannot be mixed",
		`(name eq a) OR (name eq c)`:           "cannot be mixed",
		strings.Repeat("(", filter.MaxDepth+1): "nests deeper",
		strings.Repeat("a", 1<<20):             "longer than",
	} {
		if _, err := filter.Compile(text, &item{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want an error with %s", text, err, want)
		}
	}
}

// FuzzCompile checks that no filter panics, and that any text, once quoted,
// matches itself and nothing longer.
func FuzzCompile(f *testing.F) {
	for _, seed := range []string{`name eq a|b`, `(name eq "a") (name ne '(b)')`, `name = a OR (priority < 3 AND interfaces.name:*)`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if match, err := filter.Compile(text, &item{}); err == nil {
			for _, item := range items() {
				match(item)
			}
		}
		if !utf8.ValidString(text) || len(text) > filter.MaxLength/4 {
			return
		}
		match, err := filter.Compile(`name eq "`+strings.ReplaceAll(regexp.QuoteMeta(text), `"`, `\"`)+`"`, named{})
		if err != nil || !match(named{text}) || match(named{text + "x"}) {
			t.Errorf("the quoted text %q does not match just itself: %v", text, err)
		}
	})
}
