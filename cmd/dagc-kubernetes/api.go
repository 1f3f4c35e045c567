package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	requestTimeout = 30 * time.Second
	retryDelay     = time.Second
)

// apiClient is a client of the core and batch API groups in one namespace. client-go's clientsets would
// compile in every other group too.
type apiClient struct {
	core, batch *rest.RESTClient
	namespace   string
}

// newAPIClient uses the file kubeconfig, or the Pod's service account if it is empty. It never searches for
// a kubeconfig, which could point to any cluster.
func newAPIClient(kubeconfig, namespace string) (*apiClient, error) {
	var (
		config *rest.Config
		err    error
	)
	if kubeconfig == "" {
		config, err = rest.InClusterConfig()
	} else {
		rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}
		if file, loadErr := rules.Load(); loadErr != nil {
			err = loadErr
		} else {
			config, err = clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
		}
	}
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("this is not a Pod; give --kubeconfig")
	} else if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(core.AddToScheme(scheme), batch.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	// The slot count limits the request rate, and the API server applies its own flow control.
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = -1
	newGroupClient := func(path string, version schema.GroupVersion) (*rest.RESTClient, error) {
		groupConfig := *config
		groupConfig.APIPath = path
		groupConfig.GroupVersion = &version
		return rest.RESTClientFor(&groupConfig)
	}
	a := &apiClient{namespace: namespace}
	if a.core, err = newGroupClient("/api", core.SchemeGroupVersion); err == nil {
		a.batch, err = newGroupClient("/apis", batch.SchemeGroupVersion)
	}
	return a, err
}

func (a *apiClient) newRequest(verb, resource string) *rest.Request {
	client := a.core
	if resource == "jobs" {
		client = a.batch
	}
	return client.Verb(verb).Namespace(a.namespace).Resource(resource)
}

// doWithRetry retries request until it succeeds or the API server rejects it. destination may be nil.
func doWithRetry(ctx context.Context, request *rest.Request, destination runtime.Object) error {
	for request.Timeout(requestTimeout); ; {
		result := request.Do(ctx)
		err := result.Error()
		if err == nil && destination != nil {
			return result.Into(destination)
		}
		if status, ok := errors.AsType[*apierrors.StatusError](err); err == nil || ok && status.ErrStatus.Code < 500 && !apierrors.IsTooManyRequests(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the Kubernetes API does not respond: %w", err)
		case <-time.After(retryDelay):
		}
	}
}

// deleteJob also deletes the Job's Pod and Secret.
func (a *apiClient) deleteJob(ctx context.Context, name string) error {
	request := a.newRequest("DELETE", "jobs").Name(name).Param("propagationPolicy", string(meta.DeletePropagationBackground))
	if err := doWithRetry(ctx, request, nil); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
