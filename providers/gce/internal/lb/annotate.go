package lb

import (
	"context"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
)

// annotationPatch is a merge patch, in which nil removes a key.
type annotationPatch struct {
	Metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
}

// planAnnotation names the first rule's target on the Service, if asked to.
func (p *Planner) planAnnotation(j *job, svc *v1.Service, lb served, after []*parts.Change) {
	key, unused := annotation.TargetPool, annotation.BackendService
	if lb.scheme == spec.Internal {
		key, unused = unused, key
	}
	if _, stale := svc.Annotations[unused]; !p.options.Annotate || !stale && svc.Annotations[key] == lb.targets[0] {
		return
	}
	var patch annotationPatch
	patch.Metadata.UID, patch.Metadata.Annotations = svc.UID, map[string]*string{key: &lb.targets[0], unused: nil}
	j.Add(parts.Change{
		Verb: cloudprovider.Update, Resource: "Service " + svc.Namespace + "/" + svc.Name, Detail: "annotation " + key,
		Do: func(ctx context.Context) error {
			client, err := p.cfg.Client(serviceController)
			if err != nil {
				return err
			}
			body, err := json.Marshal(patch)
			if err != nil {
				return err
			}
			// The stock roles can patch a Service only through its status.
			_, err = client.CoreV1().Services(svc.Namespace).Patch(ctx, svc.Name, types.MergePatchType, body, metav1.PatchOptions{}, "status")
			return err
		},
	}, after...)
}
