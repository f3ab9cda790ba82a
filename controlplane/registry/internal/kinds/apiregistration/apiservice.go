// Package apiregistration describes the kinds of the group apiregistration.k8s.io.
package apiregistration

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation/field"
	hub "k8s.io/kube-aggregator/pkg/apis/apiregistration"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	hubvalidation "k8s.io/kube-aggregator/pkg/apis/apiregistration/validation"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

type apiService = apiregistrationv1.APIService

// APIServices describes the APIService kind. They are stored; no request is proxied to them.
func APIServices() registry.Definition {
	return registry.Resource[*apiService]{
		GroupVersion: apiregistrationv1.SchemeGroupVersion, Plural: "apiservices", List: &apiregistrationv1.APIServiceList{},
		Categories: []string{"api-extensions"}, RequireResourceVersion: true, PlainFinalizers: true, ValidName: check.PathSegmentName,

		Default: apiregistrationv1.SetObjectDefaults_APIService,
		Validate: func(s *apiService) field.ErrorList {
			var converted hub.APIService
			if err := apiregistrationv1.Convert_v1_APIService_To_apiregistration_APIService(s, &converted, nil); err != nil {
				return field.ErrorList{field.InternalError(nil, err)}
			}
			return hubvalidation.ValidateAPIService(context.Background(), &converted)
		},
		Status: &registry.Status[*apiService]{},

		Columns: registry.Columns(
			cell.Text("Service", func(s *apiService) string {
				if s.Spec.Service == nil {
					return "Local"
				}
				return s.Spec.Service.Namespace + "/" + s.Spec.Service.Name
			}),
			cell.Text("Available", func(s *apiService) apiregistrationv1.ConditionStatus {
				for _, condition := range s.Status.Conditions {
					if condition.Type == apiregistrationv1.Available {
						return condition.Status
					}
				}
				return apiregistrationv1.ConditionUnknown
			}),
		),
	}
}
