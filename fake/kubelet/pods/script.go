package pods

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Annotation sets how a Pod behaves. Its value is a list, such as
// "slow=1m, unready", of these words:
//
//	slow[=30s]   it takes this long to start
//	unready      it never becomes ready
//	failing[=1]  its containers exit with this code
//	run=1m       its containers run this long before they exit, if they do
//	stop=10s     it takes this long to stop, within its grace period
//
// Containers exit only if the Pod is failing or its restart policy is not Always.
const Annotation = "isobar-k8s.github.io/behavior"

// script is a parsed [Annotation].
type script struct {
	start, run, stop time.Duration
	unready          bool
	exitCode         int32
}

func parseScript(text string) (script, error) {
	var s script
	for _, word := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !s.take(word) {
			return script{}, fmt.Errorf("the annotation %s has %q; it takes slow[=DURATION], unready, failing[=1 to 255], run=DURATION and stop=DURATION", Annotation, word)
		}
	}
	return s, nil
}

func (s *script) take(word string) (valid bool) {
	name, value, _ := strings.Cut(word, "=")
	duration := func(field *time.Duration, text string) bool {
		const year = 365 * 24 * time.Hour
		d, err := time.ParseDuration(text)
		*field = min(d, year)
		return err == nil && d >= 0
	}
	switch name {
	case "slow":
		return duration(&s.start, cmp.Or(value, "30s"))
	case "run":
		return duration(&s.run, value)
	case "stop":
		return duration(&s.stop, value)
	case "unready":
		s.unready = true
		return value == ""
	case "failing":
		code, err := strconv.ParseUint(cmp.Or(value, "1"), 10, 8)
		s.exitCode = int32(code)
		return err == nil && code > 0
	}
	return false
}
