package iam

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/glob"
)

// lookup gives the value of a condition key, if the request has that key.
type lookup func(Request) (string, bool)

func parseCondition(operator, key string, values []string) (func(Request) bool, error) {
	valueOf, err := parseKey(key)
	if err != nil {
		return nil, err
	}
	matches := func(value string) bool { return slices.Contains(values, value) }
	switch operator {
	case "Null":
		return func(r Request) bool {
			_, present := valueOf(r)
			return matches(strconv.FormatBool(!present))
		}, nil
	case "StringEquals", "StringNotEquals":
	case "StringLike", "StringNotLike":
		matches = glob.Any(values...)
	default:
		return nil, fmt.Errorf("the condition operator %s is not simulated", operator)
	}
	negated := strings.HasPrefix(operator, "StringNot")
	return func(r Request) bool {
		value, present := valueOf(r)
		return (present && matches(value)) != negated
	}, nil
}

func parseKey(key string) (lookup, error) {
	service, rest, _ := strings.Cut(strings.ToLower(key), ":")
	var find lookup
	switch name, tag, _ := strings.Cut(rest, "/"); name {
	case "resourcetag":
		find = func(r Request) (string, bool) { return tagValue(r.Resource.Tags, tag) }
	case "requesttag":
		find = func(r Request) (string, bool) { return tagValue(r.Tags, tag) }
	case "createaction":
		find = func(r Request) (string, bool) { return r.CreateAction, r.CreateAction != "" }
	case "awsservicename": // Only IAM's own actions have it.
		find = func(Request) (string, bool) { return "", false }
	default:
		return nil, fmt.Errorf("the condition key %s is not simulated", key)
	}
	return func(r Request) (string, bool) {
		if service != "aws" && !strings.HasPrefix(r.Action, service+":") {
			return "", false
		}
		return find(r)
	}, nil
}

// tagValue ignores the case of the key, as IAM does.
func tagValue(tags map[string]string, key string) (string, bool) {
	for name, value := range tags {
		if strings.EqualFold(name, key) {
			return value, true
		}
	}
	return "", false
}
