//go:build peers

package differential_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// answer is what the two servers must agree on.
type answer struct {
	Code int
	Body string
	// Rewritten is true if the body is that of the step before, under a new resourceVersion.
	Rewritten bool
}

// essence drops what the servers are free to word or count differently.
func essence(body any) any {
	object, ok := body.(map[string]any)
	if !ok {
		return body
	}
	switch {
	case object["kind"] == "Status" && object["status"] == metav1.StatusFailure:
		return map[string]any{"reason": object["reason"], "blamed": blamed(object)}
	case object["kind"] == "Table":
		return tableText(object)
	case object["items"] != nil:
		var items []any
		for _, item := range objects(object, "items") {
			items = append(items, essence(item))
		}
		return map[string]any{"kind": object["kind"], "items": items}
	}
	if status, ok := object["status"].(map[string]any); ok {
		conditions, _ := status["conditions"].([]any)
		for _, condition := range conditions {
			delete(condition.(map[string]any), "message")
		}
		if len(status) == 0 {
			delete(object, "status") // CSINode has one only since the peer's release.
		}
	}
	if spec, ok := object["spec"].(map[string]any); ok && spec["type"] == "ExternalName" {
		delete(spec, "internalTrafficPolicy") // The peer hides this on every path but one.
	}
	// Managers are listed by time, to the second.
	if metadata, ok := object["metadata"].(map[string]any); ok {
		owners := map[string]any{}
		for _, entry := range objects(metadata, "managedFields") {
			owners[fmt.Sprint(entry["manager"], " ", entry["operation"], " ", entry["apiVersion"], " ", entry["subresource"])] = entry["fieldsV1"]
		}
		metadata["managedFields"] = owners
		delete(metadata, "resourceVersion")
	}
	return object
}

func objects(parent map[string]any, path ...string) []map[string]any {
	list, _, _ := unstructured.NestedSlice(parent, path...)
	items := make([]map[string]any, len(list))
	for i, item := range list {
		items[i] = item.(map[string]any)
	}
	return items
}

// blamed lists each field that a refusal names, with the type of its fault.
func blamed(status map[string]any) []string {
	causes := sets.New[string]()
	for _, cause := range objects(status, "details", "causes") {
		causes.Insert(fmt.Sprint(cause["field"], " ", cause["reason"]))
	}
	return sets.List(causes)
}

var age = regexp.MustCompile(`^(\d+[smhdy])+$|\(\w+ ago\)`)

func tableText(table map[string]any) []string {
	var lines []string
	for _, row := range objects(table, "rows") {
		cells := row["cells"].([]any)
		for i, column := range objects(table, "columnDefinitions") {
			value := age.ReplaceAllString(fmt.Sprint(cells[i]), "AGE")
			lines = append(lines, fmt.Sprintf("%s (priority %v): %s", column["name"], column["priority"], value))
		}
	}
	return lines
}

// masks numbers the values that each server chooses for itself, in order of appearance.
// Equal values get equal numbers, so an IP that moves or a UID that changes still shows.
type masks map[string]string

var (
	// Values in the low bands, 10.96.0.0/24 and 30000-30079, are chosen by the scripts and stay as they are.
	chosen = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|` +
		`\b10\.(96\.[1-9]\d*|(9[7-9]|10\d|11[01])\.\d+)\.\d+|\b(300[89]\d|30[1-9]\d\d|3[12]\d\d\d)\b|` +
		`(kube-api-access|generated)-\w{5}|limit-ranger": ".*"`)
	// Times before 2020 come from the scripts.
	recent = regexp.MustCompile(`20[2-9]\d-\d\d-\d\dT[\d:.]+Z`)
)

func (m masks) apply(t *testing.T, body any) string {
	text, err := json.MarshalIndent(body, "", " ")
	must(t, err)
	return chosen.ReplaceAllStringFunc(recent.ReplaceAllString(string(text), "NOW"), func(value string) string {
		if m[value] == "" {
			m[value] = fmt.Sprintf("#%d", len(m))
		}
		return m[value]
	})
}
