package admissionregistration

import (
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

// compiler checks the CEL of one object, as the admission plugins will compile it.
type compiler struct {
	// cel is nil if it could not be made, which has then been reported.
	cel      *plugincel.CompositedCompiler
	declared plugincel.OptionalVariableDeclarations
}

func newCompiler(f check.Field, hasParams bool) compiler {
	cel, err := plugincel.NewCompositedCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	if err != nil {
		f.Add(field.InternalError(f.Path(), err))
	}
	return compiler{cel, plugincel.OptionalVariableDeclarations{HasParams: hasParams, HasAuthorizer: true}}
}

// compile checks an expression. A variable becomes known to the expressions after it.
func (c compiler) compile(f check.Field, expression plugincel.ExpressionAccessor) {
	source := strings.TrimSpace(expression.GetExpression())
	if f.Need(source); source == "" || c.cel == nil {
		return
	}
	var result plugincel.CompilationResult
	if variable, ok := expression.(plugincel.NamedExpressionAccessor); ok {
		result = c.cel.CompileAndStoreVariable(variable, c.declared, environment.NewExpressions)
	} else {
		result = c.cel.CompileCELExpression(expression, c.declared, environment.NewExpressions)
	}
	if result.Error != nil {
		f.Invalid(source, result.Error.Detail)
	}
}

func (c compiler) validateMatchConditions(f check.Field, conditions []admissionv1.MatchCondition) {
	f.MaxItems(len(conditions), 64)
	names := sets.New[string]()
	check.Each(f, conditions, func(f check.Field, condition *admissionv1.MatchCondition) {
		f.At("name").Need(condition.Name, content.IsLabelKey)
		check.Unique(f.At("name"), names, condition.Name)
		c.compile(f.At("expression"), (*matchconditions.MatchCondition)(condition))
	})
}
