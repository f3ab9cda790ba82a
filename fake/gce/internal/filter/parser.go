package filter

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

var (
	comparisonStart = regexp.MustCompile(`^([\w.]+)(?:\s+(eq|ne)\s|\s*(!=|<=|>=|[=<>:]))\s*`)
	keyword         = regexp.MustCompile(`^(AND|OR)\b`)
)

// parser reads this grammar, in which OR binds tighter than AND, as in AIP-160:
//
//	all  = any { ["AND"] any }
//	any  = term { "OR" term }
//	term = "(" all ")" | field operator literal
type parser struct {
	rest  string
	item  reflect.Type
	depth int
	// The dialects seen so far. AND and OR belong to AIP-160.
	sawRegexp, sawAIP bool
}

func (p *parser) filter() (Match, error) {
	match, err := p.all()
	switch {
	case err != nil:
		return nil, err
	case p.rest != "":
		return nil, fmt.Errorf("unexpected %q", p.rest)
	case p.sawRegexp && p.sawAIP:
		return nil, errors.New("eq and ne cannot be mixed with other operators, AND or OR")
	}
	return match, nil
}

func (p *parser) all() (Match, error) {
	var parts []Match
	for {
		part, err := p.any()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
		if !p.takeKeyword("AND") && (p.rest == "" || p.rest[0] == ')') {
			return func(item any) bool {
				return !slices.ContainsFunc(parts, func(part Match) bool { return !part(item) })
			}, nil
		}
	}
}

func (p *parser) any() (Match, error) {
	var parts []Match
	for {
		part, err := p.term()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
		if !p.takeKeyword("OR") {
			return func(item any) bool {
				return slices.ContainsFunc(parts, func(part Match) bool { return part(item) })
			}, nil
		}
	}
}

func (p *parser) term() (Match, error) {
	if !strings.HasPrefix(p.rest, "(") {
		return p.comparison()
	}
	if p.depth++; p.depth > MaxDepth {
		return nil, fmt.Errorf("it nests deeper than %d", MaxDepth)
	}
	p.skip(1)
	match, err := p.all()
	if err != nil {
		return nil, err
	}
	if p.rest == "" {
		return nil, errors.New("a parenthesis is not closed")
	}
	p.skip(1)
	p.depth--
	return match, nil
}

func (p *parser) comparison() (Match, error) {
	start := comparisonStart.FindStringSubmatch(p.rest)
	if start == nil {
		return nil, fmt.Errorf("expected a field, an operator and a value at %q", p.rest)
	}
	field, err := findField(p.item, start[1])
	if err != nil {
		return nil, err
	}
	p.skip(len(start[0]))
	isRegexp := start[2] != ""
	p.sawRegexp, p.sawAIP = p.sawRegexp || isRegexp, p.sawAIP || !isRegexp
	literal, err := p.literal(isRegexp)
	if err != nil {
		return nil, err
	}
	return field.compare(start[2]+start[3], literal)
}

func (p *parser) literal(isRegexp bool) (string, error) {
	if strings.HasPrefix(p.rest, `"`) || strings.HasPrefix(p.rest, "'") {
		return p.quoted()
	}
	end := strings.IndexAny(p.rest+" ", " \t\r\n()")
	if isRegexp {
		end = patternEnd(p.rest)
	}
	literal := strings.TrimSpace(p.rest[:end])
	if literal == "" {
		return "", errors.New("a value is missing")
	}
	p.skip(end)
	return literal, nil
}

// quoted keeps every backslash but those before a quote, for patterns need them.
func (p *parser) quoted() (string, error) {
	quote := p.rest[:1]
	for i := 1; i < len(p.rest); i++ {
		switch p.rest[i] {
		case '\\':
			i++
		case quote[0]:
			literal := strings.ReplaceAll(p.rest[1:i], `\`+quote, quote)
			p.skip(i + 1)
			return literal, nil
		}
	}
	return "", errors.New("a quote is not closed")
}

// patternEnd finds the end of an unquoted pattern, which may hold spaces and
// parentheses of its own.
func patternEnd(text string) int {
	open := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '(':
			open++
		case ')':
			if open--; open < 0 {
				return i
			}
		}
	}
	return len(text)
}

func (p *parser) takeKeyword(word string) bool {
	if keyword.FindString(p.rest) != word {
		return false
	}
	p.skip(len(word))
	p.sawAIP = true
	return true
}

func (p *parser) skip(n int) { p.rest = strings.TrimSpace(p.rest[n:]) }
