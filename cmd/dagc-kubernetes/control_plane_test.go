package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"dagc/cmd/internal/testcluster"
	"dagc/spec/testutil/testenv"
)

const (
	adminToken = "admin-token"
	tasksPath  = "/api/v1/namespaces/dagc-tasks/"
	jobsPath   = "/apis/batch/v1/namespaces/dagc-tasks/jobs"
)

// controlPlane is a real control plane on loopback, without nodes.
type controlPlane struct {
	*testcluster.Cluster
	t   *testing.T
	url string
}

func startControlPlane(t *testing.T, c *testcluster.Cluster) *controlPlane {
	const installHint = "micromamba create -n kubernetes -c conda-forge kubernetes-server=1.34 etcd, and put its bin on PATH"
	etcd, apiServer, controllers := testenv.RequireProgram(t, installHint, "etcd"), testenv.RequireProgram(t, installHint, "kube-apiserver"), testenv.RequireProgram(t, installHint, "kube-controller-manager")
	etcdURL, peerURL, port := "http://127.0.0.1:"+testenv.ReservePort(t), "http://127.0.0.1:"+testenv.ReservePort(t), testenv.ReservePort(t)
	p := &controlPlane{c, t, "https://127.0.0.1:" + port}
	env := []string{"HOME=" + c.Dir}
	c.Start("etcd", env, etcd, "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	c.Start("kube-apiserver", env, apiServer, "--etcd-servers="+etcdURL, "--bind-address=127.0.0.1", "--secure-port="+port,
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file="+c.Cert, "--tls-private-key-file="+c.Key, "--authorization-mode=RBAC",
		"--token-auth-file="+c.WriteFile("tokens.csv", adminToken+",admin,1,system:masters\n"),
		"--service-account-issuer="+p.url, "--service-account-key-file="+c.Key, "--service-account-signing-key-file="+c.Key)
	c.WaitUntil("the API server", func() bool { return p.sendRequest("GET", "/readyz", "", nil) == nil })
	c.Start("kube-controller-manager", env, controllers, "--kubeconfig="+p.writeKubeconfig("admin", adminToken), "--secure-port=0", "--leader-elect=false",
		"--controllers=job,garbagecollector,serviceaccount,deployment,replicaset")
	return p
}

func (p *controlPlane) writeKubeconfig(name, token string) string {
	return p.WriteFile(name+".kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"clusters": [{"name": "c", "cluster": {"server": %q, "certificate-authority": %q}}],
		"users": [{"name": "c", "user": {"token": %q}}], "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}]}`, p.url, p.Cert, token))
}

// sendRequest makes a request as the admin. A warning from the API server is an error.
func (p *controlPlane) sendRequest(method, path, body string, destination any) error {
	request := testenv.Must(http.NewRequest(method, p.url+path, strings.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + adminToken}, "Content-Type": {"application/yaml"}}
	if method == "PATCH" {
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	response, err := p.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if warning := response.Header.Get("Warning"); response.StatusCode >= 300 || warning != "" {
		return fmt.Errorf("%s %s: %s %s %s", method, path, response.Status, warning, text)
	} else if err != nil || destination == nil {
		return err
	}
	return json.Unmarshal(text, destination)
}

func (p *controlPlane) countObjects(path string) int {
	var list struct{ Items []json.RawMessage }
	return len(testenv.Must(&list, p.sendRequest("GET", path, "", &list)).Items)
}

// applyManifests creates every object of the manifests, and waits for the Pods of their Deployments to be admitted.
func (p *controlPlane) applyManifests() []core.Pod {
	var kustomization struct{ Resources []string }
	testenv.Must(0, yaml.Unmarshal(testenv.Must(os.ReadFile("manifests/kustomization.yaml")), &kustomization))
	for _, file := range kustomization.Resources {
		for text := range strings.SplitSeq(string(testenv.Must(os.ReadFile(filepath.Join("manifests", file)))), "\n---\n") {
			var object meta.PartialObjectMetadata
			testenv.Must(0, yaml.Unmarshal([]byte(text), &object))
			path := "/apis/" + object.APIVersion
			if object.APIVersion == "v1" {
				path = "/api/v1"
			}
			if object.Namespace != "" {
				path += "/namespaces/" + object.Namespace
			}
			testenv.Must(0, p.sendRequest("POST", path+"/"+strings.ToLower(object.Kind)+"s?fieldValidation=Strict", text, nil))
		}
	}
	var pods core.PodList
	p.WaitUntil("two servers and a launcher", func() bool {
		return len(testenv.Must(&pods, p.sendRequest("GET", "/api/v1/namespaces/dagc/pods", "", &pods)).Items) == 3
	})
	return pods.Items
}

// writeLauncherKubeconfig returns a kubeconfig with no more rights than the manifests give the launcher.
func (p *controlPlane) writeLauncherKubeconfig() string {
	var response struct{ Status struct{ Token string } }
	testenv.Must(0, p.sendRequest("POST", "/api/v1/namespaces/dagc/serviceaccounts/dagc-launcher/token", "{}", &response))
	return p.writeKubeconfig("launcher", response.Status.Token)
}

// fakeKubelet replaces the kubelet, which cannot run in a test. It runs each container's command as a
// process, with directories for its image and volumes, and sets the Pod's status.
type fakeKubelet struct {
	*controlPlane
	pods map[string]*testcluster.Process
	// lastPodByImage contains the last Pod that was started with each image.
	lastPodByImage map[string]core.Pod
	// firstPullFailure contains when the image of each Pod first failed to be pulled.
	firstPullFailure map[string]time.Time
}

// Each of these images simulates one kind of Pod failure.
const missingImage, flakyImage, outOfMemoryImage, unschedulableImage = "example.com/missing", "example.com/flaky", "example.com/hungry", "example.com/huge"

const pullBackOff = 500 * time.Millisecond

func (k *fakeKubelet) setStatus(pod *core.Pod, status string) {
	_ = k.sendRequest("PATCH", tasksPath+"pods/"+pod.Name+"/status", `{"status": `+status+`}`, nil) // The Pod may have been deleted.
}

func (k *fakeKubelet) setState(pod *core.Pod, phase core.PodPhase, state string) {
	k.setStatus(pod, fmt.Sprintf(`{"phase": %q, "containerStatuses": [{"name": "task", "image": %q, "state": %s}]}`, phase, pod.Spec.Containers[0].Image, state))
}

// reconcilePods advances each Pod to its next state.
func (k *fakeKubelet) reconcilePods() {
	var list core.PodList
	testenv.Must(0, k.sendRequest("GET", tasksPath+"pods", "", &list))
	isActive := map[string]bool{}
	for _, pod := range list.Items {
		isActive[pod.Name] = pod.DeletionTimestamp == nil
		switch process, image := k.pods[pod.Name], pod.Spec.Containers[0].Image; {
		case !isActive[pod.Name]:
		case (image == missingImage || image == flakyImage) && len(pod.Status.ContainerStatuses) == 0:
			k.firstPullFailure[pod.Name] = time.Now()
			if image == missingImage {
				k.setState(&pod, core.PodPending, `{"waiting": {"reason": "ErrImagePull", "message": "manifest unknown"}}`)
			} else {
				k.setState(&pod, core.PodPending, `{"waiting": {"reason": "ErrImagePull", "message": "i/o timeout"}}`)
			}
		case time.Since(k.firstPullFailure[pod.Name]) < pullBackOff:
		case image == missingImage:
			k.setState(&pod, core.PodPending, `{"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling image"}}`)
		case image == outOfMemoryImage:
			k.setState(&pod, core.PodFailed, `{"terminated": {"reason": "OOMKilled", "exitCode": 137}}`)
		case image == unschedulableImage:
			k.setStatus(&pod, `{"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/0 nodes are available"}]}`)
		case process == nil:
			k.startPod(&pod)
		case process.HasExited() && pod.Status.Phase == core.PodRunning:
			phase := map[bool]core.PodPhase{true: core.PodSucceeded, false: core.PodFailed}[process.Wait() == 0]
			k.setState(&pod, phase, fmt.Sprintf(`{"terminated": {"exitCode": %d}}`, process.Wait()))
		}
	}
	for name, process := range k.pods {
		if !isActive[name] {
			process.Signal(syscall.SIGTERM)
		}
	}
}

func (k *fakeKubelet) startPod(pod *core.Pod) {
	task, env := pod.Spec.Containers[0], k.Env(pod.Name)
	var references []string
	for _, v := range task.Env {
		if v.ValueFrom != nil {
			var secret core.Secret
			if k.sendRequest("GET", tasksPath+"secrets/"+v.ValueFrom.SecretKeyRef.Name, "", &secret) != nil {
				return // The Secret does not exist yet.
			}
			v.Value = string(secret.Data[v.ValueFrom.SecretKeyRef.Key])
		}
		env = append(env, v.Name+"="+v.Value)
		references = append(references, "$("+v.Name+")", v.Value)
	}
	paths := strings.NewReplacer("/usr/local/bin/dagc", k.Dagc, "/dags", k.Dir+"/dags", "/ca/", k.Dir+"/ca/", "/dagc/", k.t.TempDir()+"/")
	command := func(c core.Container) (args []string) {
		for _, arg := range append(c.Command, c.Args...) {
			args = append(args, strings.NewReplacer(references...).Replace(paths.Replace(arg)))
		}
		return args
	}
	for _, c := range pod.Spec.InitContainers {
		testenv.Must(exec.Command(command(c)[0], command(c)[1:]...).Output())
	}
	k.setState(pod, core.PodRunning, `{"running": {}}`)
	k.pods[pod.Name] = k.Start(pod.Name, env, command(task)...)
	k.lastPodByImage[task.Image] = *pod
}
