// Package labtest is package lab for tests: clusters that tests share, one Lab for each test,
// and helpers that fail the test where lab's return an error.
//
//	func TestMain(m *testing.M) { labtest.Main(m) }
//
//	func TestRollout(t *testing.T) {
//		e := labtest.New(t)
//		app := e.Deploy("web", 4)
//		e.AwaitServing(app)
//		e.NoFailures(e.RolloutUnderLoad(app))
//	}
//
// # What a test gets
//
// [New] gives each test its own simulated AWS account (e.AWS, with elbsim.Fast timings and a lag
// of [Lag]), a namespace that has opted in (e.NS), and its own podgate process (e.Podgate) with --hold=[Hold]. That
// podgate runs under the generated RBAC and webhook configuration, and sees only the test's namespaces.
// Cluster-scoped objects are shared, so start the name of an IngressClass with e.Prefix().
//
// podgate is built once for each run, with the race detector when the tests have it. PODGATE_BIN
// names a binary to use instead, and K8S_VERSION chooses the control plane's version.
//
// # Where to look
//
//   - Objects: lab.Pod, Deployment, StatefulSet, Service and Ingress build them, and a lab.PodEdit
//     (Unready, ReadyAfter, InZone, WithGate, WithSleep, Annotate) varies them. e.Deploy makes a set.
//   - Pods: e.Nodes.SetReady, SetHealth, Fail and Shutdown. The option [Pods] turns on dual stack and
//     address reuse, and node.IPAnnotation pins an address. e.Clone and e.RestorePods make thousands.
//   - Leaving: lab.OwnHook, ExecHook, HTTPHook and NoShell give a pod a preStop hook, and e.Nodes.HookRuns
//     says which ran. e.Evict asks once and e.EvictAndWait as kubectl drain does. lab.Budget builds a
//     disruption budget, and e.AwaitBudget waits for its status. e.AwaitDrained waits for every drain's end.
//   - Groups: e.NewGroup, and e.AWS.AddTarget, Force, Tag, SetZones and RecreateGroup. e.AWS.Targets,
//     Registered, Healthy and History give the truth.
//   - AWS faults: e.AWS.SetHook(elbsim.Always(elbsim.Fault{Throttle: true}).On("RegisterTargets")).
//     The option [AWS] and e.AWS.Update change timings, limits and elbsim.Quirks.
//   - podgate: e.Podgate.Stop, Kill, Start, Restart, Freeze, Thaw, Leader, Metrics and Process().Log.
//     e.CLI runs its other commands.
//   - Calls: e.Podgate.AWSCalls from the simulator's log, and e.KubeCalls from the audit log.
//   - Companion mode: Flags("--companion"), e.StartLBC and lbc.Binding.
//   - Waiting: the Await methods, e.Eventually and e.Consistently.
package labtest
