package rest

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/isobar-k8s/isobar/fake/gce/internal/compute"
)

// readParameters puts the query into request, and refuses by name a parameter
// that the method does not take or the simulator does not model.
func readParameters(r *http.Request, request *compute.Request) error {
	if r.Header.Get("X-Goog-Fieldmask") != "" {
		return compute.Errorf(compute.NotSimulated, "The header X-Goog-FieldMask is not simulated.")
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return compute.Errorf(compute.Invalid, "Invalid query: %v", err)
	}
	for name := range query {
		value := query.Get(name)
		switch known, valid := readParameter(name, value, request); {
		case !known:
			return compute.Errorf(compute.NotSimulated, "The parameter %s=%s of %s is not simulated.", name, value, request.Method.Name)
		case !valid:
			return compute.Errorf(compute.Invalid, "Invalid value for field '%s': '%s'.", name, value)
		}
	}
	return nil
}

func readParameter(name, value string, request *compute.Request) (known, valid bool) {
	var err error
	list, isList := &request.List, request.Method.Class == compute.List
	switch name {
	case "alt", "$alt":
		return strings.HasPrefix(value, "json"), true
	case "prettyPrint":
		return true, true
	case "requestId":
		id, err := uuid.Parse(value)
		request.RequestID = value
		return request.Method.Class == compute.Write, err == nil && id != uuid.Nil
	case "orderBy":
		return isList && value == "name", true
	case "filter":
		list.Filter = value
	case "pageToken":
		list.PageToken = value
	case "returnPartialSuccess":
		list.PartialSuccess, err = strconv.ParseBool(value)
	case "maxResults":
		list.MaxResults, err = strconv.Atoi(value)
		return isList, err == nil && list.MaxResults >= 0 && list.MaxResults <= compute.MaxResults
	default:
		return false, false
	}
	return isList, err == nil
}
