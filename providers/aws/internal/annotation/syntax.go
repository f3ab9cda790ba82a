package annotation

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// AWS's limits on tags. Three of a resource's 50 are ours.
const (
	maxTags     = 47
	maxTagKey   = 128
	maxTagValue = 256
)

// syntax is one form of value. Parse stores a value and reports whether it was good.
type syntax struct {
	allowed string
	parse   func(text string) bool
}

// typed makes a syntax that ignores the spaces around a value.
func typed[T any](into *T, allowed string, parse func(string) (T, bool)) syntax {
	return syntax{allowed, func(text string) bool {
		value, good := parse(strings.TrimSpace(text))
		if good {
			*into = value
		}
		return good
	}}
}

func boolean(into *bool) syntax {
	return typed(into, "true or false", func(text string) (bool, bool) {
		value, err := strconv.ParseBool(strings.ToLower(text))
		return value, err == nil
	})
}

func unlessFalse(into *bool) syntax {
	return syntax{"anything but false, which means the default", func(text string) bool {
		*into = text != "false"
		return true
	}}
}

func number(into *int32, least, most int32) syntax {
	return typed(into, fmt.Sprintf("a number from %d to %d", least, most), func(text string) (int32, bool) {
		value, err := strconv.ParseInt(text, 10, 32)
		return int32(value), err == nil && int32(value) >= least && int32(value) <= most
	})
}

func healthPort(into *string) syntax {
	return typed(into, "a port number or "+TrafficPort, func(text string) (string, bool) {
		if port, err := strconv.ParseUint(text, 10, 16); err == nil {
			return strconv.FormatUint(port, 10), port > 0
		}
		return text, text == TrafficPort
	})
}

func matching(into *string, allowed string, pattern *regexp.Regexp) syntax {
	return typed(into, allowed, func(text string) (string, bool) { return text, pattern.MatchString(text) })
}

// exactly forgives neither case nor spaces. Existing load balancers were built
// with such a value ignored, and obeying it now would change them.
func exactly(into *string, choices ...string) syntax {
	return syntax{either(choices), func(text string) bool {
		good := slices.Contains(choices, text)
		if good {
			*into = text
		}
		return good
	}}
}

func anyCase(into *string, choices ...string) syntax {
	return typed(into, either(choices), func(text string) (string, bool) {
		text = strings.ToUpper(text)
		return text, slices.Contains(choices, text)
	})
}

func either(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

func items(text string) []string {
	var all []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			all = append(all, item)
		}
	}
	return all
}

func list(into *[]string, of string, good func(string) bool) syntax {
	return typed(into, "a comma-separated list of "+of, func(text string) ([]string, bool) {
		all := items(text)
		return all, !slices.ContainsFunc(all, func(item string) bool { return !good(item) })
	})
}

func isIPv4(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is4()
}

// pairs reads "k=v,k2=,k3". A value ends at a second "=".
func pairs(text string, good func(key, value string) bool) (map[string]string, bool) {
	all := map[string]string{}
	for _, item := range items(text) {
		key, value, _ := strings.Cut(item, "=")
		value, _, _ = strings.Cut(value, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if key == "" || !good(key, value) {
			return nil, false
		}
		all[key] = value
	}
	return all, true
}

func labels(into *map[string]string) syntax {
	return typed(into, "a comma-separated list of key=value", func(text string) (map[string]string, bool) {
		return pairs(text, func(_, _ string) bool { return true })
	})
}

func tags(into *map[string]string) syntax {
	allowed := fmt.Sprintf("a comma-separated list of at most %d key=value, with keys of up to %d characters that do not start with aws:, and values of up to %d",
		maxTags, maxTagKey, maxTagValue)
	return typed(into, allowed, func(text string) (map[string]string, bool) {
		all, good := pairs(text, func(key, value string) bool {
			return utf8.RuneCountInString(key) <= maxTagKey && utf8.RuneCountInString(value) <= maxTagValue && !strings.HasPrefix(key, "aws:")
		})
		return all, good && len(all) <= maxTags
	})
}

func switches(into *map[string]string, keys ...string) syntax {
	return typed(into, "a comma-separated list of key=true or key=false, where key is "+either(keys), func(text string) (map[string]string, bool) {
		return pairs(strings.ToLower(text), func(key, value string) bool {
			return slices.Contains(keys, key) && (value == "true" || value == "false")
		})
	})
}
