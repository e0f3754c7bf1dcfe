//go:build e2e

package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// nodeIP is on the bridge that joins the Pods' network namespaces to this one.
const nodeIP = "10.245.0.1"

// A kubelet stands in for that and the scheduler. It runs the suite's echo server, and marks any other Pod ready.
type kubelet struct {
	t       *testing.T
	cluster *rig.Cluster
	folder  string
	stops   map[types.UID]context.CancelFunc
	running sync.WaitGroup
	logs    sync.Map // a *podLog by namespace/name
}

func startKubelet(t *testing.T, c *rig.Cluster) {
	k := &kubelet{t: t, cluster: c, folder: t.TempDir(), stops: map[types.UID]context.CancelFunc{}}
	// With no address of its own, the bridge would change it as Pods come and go.
	rig.Run(t, "sh", "-ec",
		"ip link add br0 address 02:00:00:00:00:01 up type bridge; ip address add "+nodeIP+"/16 dev br0")
	kit.Serve(t, kit.Issue("node", nodeIP).Secure(kit.Listen(t, nodeIP+":10250")), http.HandlerFunc(k.serveLog))
	c.Call("PATCH", "/api/v1/nodes/node/status", `{"status": {"addresses": [{"type": "InternalIP", "address": "`+nodeIP+
		`"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}}}}`).Want(http.StatusOK)
	t.Cleanup(k.running.Wait)
	c.Repeat(k.step)
}

func pathOf(pod *corev1.Pod) string {
	return "/api/v1/namespaces/" + pod.Namespace + "/pods/" + pod.Name
}

func (k *kubelet) step() {
	pods, _ := rig.Read[corev1.PodList](k.cluster, "/api/v1/pods") // after a failure, the next step does it
	for _, pod := range pods.Items {
		if k.stops[pod.UID] == nil {
			ctx, stop := context.WithCancel(k.t.Context()) //nolint:gosec // called below, once the Pod is deleted
			k.stops[pod.UID] = stop
			number := len(k.stops)
			k.running.Go(func() { k.run(ctx, &pod, number) })
		}
		if pod.DeletionTimestamp != nil {
			k.stops[pod.UID]()
			k.cluster.Call("DELETE", pathOf(&pod),
				fmt.Sprintf(`{"gracePeriodSeconds": 0, "preconditions": {"uid": %q}}`, pod.UID))
		}
	}
}

// until reports false if ctx ends before the condition holds.
func until(ctx context.Context, holds func() bool) bool {
	for ctx.Err() == nil && !holds() {
		time.Sleep(100 * time.Millisecond)
	}
	return ctx.Err() == nil
}

func (k *kubelet) run(ctx context.Context, pod *corev1.Pod, number int) {
	ip := fmt.Sprintf("10.245.%d.%d", 1+number/250, 1+number%250)
	k.cluster.Call("POST", pathOf(pod)+"/binding",
		fmt.Sprintf(`{"metadata": {"name": %q}, "target": {"kind": "Node", "name": "node"}}`, pod.Name))
	env := environment(pod, ip)
	if strings.Contains(pod.Spec.Containers[0].Image, "echo-basic") && env["UDP_ECHO_SERVER"] == "" {
		// The suite makes some Secrets after the Deployments that mount them.
		if !until(ctx, func() bool { return k.mount(pod, env) == nil }) {
			return
		}
		server := k.start(pod, env, ip, number)
		defer func() {
			_ = server.Process.Kill()
			_ = server.Wait()
		}()
		until(ctx, func() bool { return isListening(ip + ":" + cmp.Or(env["HTTP_PORT"], env["TCP_PORT"], "3000")) })
	}
	if ctx.Err() == nil {
		k.cluster.Call("PATCH", pathOf(pod)+"/status", readyStatus(pod, ip))
	}
	<-ctx.Done()
}

func isListening(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func readyStatus(pod *corev1.Pod, ip string) string {
	container := pod.Spec.Containers[0]
	status := corev1.PodStatus{
		Phase:      corev1.PodRunning,
		PodIP:      ip,
		PodIPs:     []corev1.PodIP{{IP: ip}},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		ContainerStatuses: []corev1.ContainerStatus{{
			Name:  container.Name,
			Image: container.Image,
			Ready: true,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		}},
	}
	return `{"status": ` + string(kit.Must(json.Marshal(status))) + "}"
}

func environment(pod *corev1.Pod, ip string) map[string]string {
	fields := map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "status.podIP": ip}
	env := map[string]string{"PATH": os.Getenv("PATH")}
	for _, variable := range pod.Spec.Containers[0].Env {
		env[variable.Name] = variable.Value
		if variable.ValueFrom != nil {
			env[variable.Name] = fields[variable.ValueFrom.FieldRef.FieldPath]
		}
	}
	return env
}

// mount writes the volumes to a folder, and points the environment there, where the echo server takes every path from.
func (k *kubelet) mount(pod *corev1.Pod, env map[string]string) error {
	folders := map[string]string{}
	for _, volume := range pod.Spec.Volumes {
		files, err := k.filesOf(pod.Namespace, volume)
		if err != nil {
			return err
		}
		folders[volume.Name] = filepath.Join(k.folder, string(pod.UID), volume.Name)
		kit.Check(os.MkdirAll(folders[volume.Name], 0o700))
		for name, content := range files {
			kit.WriteFile(folders[volume.Name], name, content)
		}
	}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		for name, value := range env {
			if file, found := strings.CutPrefix(value, mount.MountPath+"/"); found {
				env[name] = filepath.Join(folders[mount.Name], file)
			}
		}
	}
	return nil
}

func (k *kubelet) filesOf(namespace string, volume corev1.Volume) (map[string]string, error) {
	in := "/api/v1/namespaces/" + namespace
	if volume.ConfigMap != nil {
		source, err := rig.Read[corev1.ConfigMap](k.cluster, in+"/configmaps/"+volume.ConfigMap.Name)
		return pick(source.Data, volume.ConfigMap.Items), err
	}
	source, err := rig.Read[corev1.Secret](k.cluster, in+"/secrets/"+volume.Secret.SecretName)
	return pick(source.Data, volume.Secret.Items), err
}

func pick[V string | []byte](data map[string]V, items []corev1.KeyToPath) map[string]string {
	files := map[string]string{}
	for _, item := range items {
		files[item.Path] = string(data[item.Key])
	}
	if len(items) == 0 {
		for key, value := range data {
			files[key] = string(value)
		}
	}
	return files
}

// start runs the echo server in a network namespace of its own, since it listens on every address.
func (k *kubelet) start(pod *corev1.Pod, env map[string]string, ip string, number int) *exec.Cmd {
	server := exec.Command("sh", "-ec", `read -r _; ip link set lo up; ip link set eth0 up
		ip address add "$0/16" dev eth0; ip route add default via "$1"; exec "$2"`,
		ip, nodeIP, rig.Path("bin/conformance/echo-basic"))
	for name, value := range env {
		server.Env = append(server.Env, name+"="+value)
	}
	log := &podLog{}
	k.logs.Store(pod.Namespace+"/"+pod.Name, log)
	server.Stdout, server.Stderr = log, log
	server.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	proceed := kit.Must(server.StdinPipe())
	kit.Check(server.Start())
	link := fmt.Sprintf("link add pod%d master br0 up type veth peer name eth0 netns %d", number, server.Process.Pid)
	if output, err := exec.Command("ip", strings.Fields(link)...).CombinedOutput(); err != nil {
		k.t.Errorf("ip %s: %s", link, output)
	}
	kit.Must(fmt.Fprintln(proceed))
	return server
}

// A podLog is read by the tests of mirrors.
type podLog struct {
	mu      sync.Mutex
	entries []logEntry
}

type logEntry struct {
	at   time.Time
	text string
}

func (l *podLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, logEntry{time.Now(), string(p)})
	return len(p), nil
}

// serveLog answers /containerLogs/NAMESPACE/POD/CONTAINER, which the API server calls.
func (k *kubelet) serveLog(w http.ResponseWriter, r *http.Request) {
	found, isKnown := k.logs.Load(filepath.Dir(strings.TrimPrefix(r.URL.Path, "/containerLogs/")))
	if !isKnown {
		return
	}
	since, _ := time.Parse(time.RFC3339, r.URL.Query().Get("sinceTime")) // zero if there is none
	log := found.(*podLog)
	log.mu.Lock()
	defer log.mu.Unlock()
	for _, entry := range log.entries {
		if !entry.at.Before(since) {
			_, _ = w.Write([]byte(entry.text))
		}
	}
}
