package scheduler

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"go.yaml.in/yaml/v3"

	"github.com/isobar-k8s/isobar/internal/smallfile"
)

// LoadPolicy gives the policy called "default" or "affinity", or else reads the
// YAML or JSON file of that name. A list that the file leaves out is that of
// the default policy.
func LoadPolicy(nameOrFile string) (Policy, error) {
	switch nameOrFile {
	case "", "default":
		return DefaultPolicy(), nil
	case "affinity":
		return AffinityPolicy(), nil
	}
	text, err := smallfile.Read(nameOrFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Policy{}, fmt.Errorf("scheduler policy %q is not default, affinity or a file", nameOrFile)
	}
	if err != nil {
		return Policy{}, fmt.Errorf("scheduler policy: %w", err)
	}
	policy, err := parsePolicy(text)
	if err != nil {
		return Policy{}, fmt.Errorf("scheduler policy %s: %w", nameOrFile, err)
	}
	return policy, nil
}

func parsePolicy(text []byte) (Policy, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	var policy Policy
	err := decoder.Decode(&policy)
	if mistakes, ok := errors.AsType[*yaml.TypeError](err); ok {
		return Policy{}, errors.New(mistakes.Errors[0])
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return Policy{}, err
	}
	if policy.Filters == nil && policy.Scores == nil {
		return Policy{}, errors.New("line 1: the policy has neither filters nor scores")
	}
	if err := errors.Join(checkRules(text), checkEnd(decoder)); err != nil {
		return Policy{}, err
	}
	if policy.Filters == nil {
		policy.Filters = DefaultPolicy().Filters
	}
	if policy.Scores == nil {
		policy.Scores = DefaultPolicy().Scores
	}
	return policy, nil
}

// checkRules reads the rules again as nodes, which know their lines.
func checkRules(text []byte) error {
	var nodes struct{ Filters, Scores []yaml.Node }
	if err := yaml.Unmarshal(text, &nodes); err != nil {
		return err
	}
	return errors.Join(checkEach(nodes.Filters, Filter.build), checkEach(nodes.Scores, Score.build))
}

func checkEach[Rule, Built any](nodes []yaml.Node, build func(Rule) (Built, error)) error {
	for _, n := range nodes {
		var rule Rule
		err := n.Decode(&rule)
		if err == nil {
			_, err = build(rule)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", n.Line, err)
		}
	}
	return nil
}

// checkEnd refuses a second document, which would otherwise be ignored.
func checkEnd(decoder *yaml.Decoder) error {
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if document.Content[0].ShortTag() != "!!null" {
			return fmt.Errorf("line %d: a policy file holds one document", document.Line)
		}
	}
}
