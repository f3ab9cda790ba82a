// Package iam evaluates identity policies: actions, resources and the
// conditions on tags.
package iam

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/isobar-k8s/isobar/fake/aws/internal/glob"
)

// Resource is something that a request acts on.
type Resource struct {
	ARN  string
	Tags map[string]string
}

// Request is one action on one resource.
type Request struct {
	// Action is the name that policies use, such as "ec2:CreateTags".
	Action   string
	Resource Resource
	// Tags are those that the request sets.
	Tags map[string]string
	// CreateAction is set when the request tags a resource as it is created.
	CreateAction string
}

// Policy is a parsed policy document.
type Policy struct {
	statements []statement
}

type statement struct {
	allow      bool
	action     func(string) bool
	resource   func(string) bool
	conditions []func(Request) bool
}

// Allows reports whether some statement allows the request and none denies it.
func (p *Policy) Allows(request Request) bool {
	allowed := false
	for _, s := range p.statements {
		if s.covers(request) {
			if !s.allow {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

func (s statement) covers(request Request) bool {
	return s.action(strings.ToLower(request.Action)) && s.resource(request.Resource.ARN) &&
		!slices.ContainsFunc(s.conditions, func(holds func(Request) bool) bool { return !holds(request) })
}

type document struct {
	Version   string
	ID        string `json:"Id"`
	Statement oneOrMany[statementDocument]
}

type statementDocument struct {
	Sid       string
	Effect    string
	Action    oneOrMany[string]
	Resource  oneOrMany[string]
	Condition map[string]map[string]oneOrMany[string]
}

// oneOrMany is a list that JSON may give as its only item.
type oneOrMany[T any] []T

func (list *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return decodeStrictly(data, (*[]T)(list))
}

// decodeStrictly refuses unknown and repeated keys, either of which would drop a limit.
func decodeStrictly(data []byte, into any) error {
	faults, err := strictjson.UnmarshalStrict(data, into)
	return errors.Join(append(faults, err)...)
}

// Parse reads a policy document. It refuses what it could not evaluate.
func Parse(text string) (*Policy, error) {
	var doc document
	if err := decodeStrictly([]byte(text), &doc); err != nil {
		return nil, fmt.Errorf("read the IAM policy: %w", err)
	}
	policy := &Policy{}
	for i, source := range doc.Statement {
		parsed, err := parseStatement(source)
		if err != nil {
			return nil, fmt.Errorf("statement %d of the IAM policy: %w", i+1, err)
		}
		policy.statements = append(policy.statements, parsed)
	}
	return policy, nil
}

func parseStatement(doc statementDocument) (statement, error) {
	if doc.Effect != "Allow" && doc.Effect != "Deny" {
		return statement{}, fmt.Errorf("the Effect is %q, not Allow or Deny", doc.Effect)
	}
	if len(doc.Action) == 0 || len(doc.Resource) == 0 {
		return statement{}, errors.New("it needs an Action and a Resource")
	}
	for i, action := range doc.Action {
		doc.Action[i] = strings.ToLower(action)
	}
	parsed := statement{allow: doc.Effect == "Allow", action: glob.Any(doc.Action...), resource: glob.Any(doc.Resource...)}
	for operator, tests := range doc.Condition {
		for key, values := range tests {
			condition, err := parseCondition(operator, key, values)
			if err != nil {
				return statement{}, err
			}
			parsed.conditions = append(parsed.conditions, condition)
		}
	}
	return parsed, nil
}
