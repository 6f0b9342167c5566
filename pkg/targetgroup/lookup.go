package targetgroup

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

// serve runs the urgent look-ups, or the others, one batch at a time.
func (d *Directory) serve(ctx context.Context, urgent bool, wake <-chan struct{}) {
	priority := PriorityBacklog
	if urgent {
		priority = PriorityPoll
	}
	for ctx.Err() == nil {
		if wait := d.untilDue(urgent); wait > 0 {
			select {
			case <-ctx.Done():
			case <-wake:
			case <-time.After(wait):
			}
			continue
		}
		admitted, err := d.opts.Budget.Admit(ctx, priority, "")
		if err != nil {
			return
		}
		if batch := d.takeBatch(urgent); len(batch) > 0 {
			began := time.Now()
			groups, err := d.fetch(ctx, admitted, batch)
			d.tell(d.record(batch, groups, began, err))
			d.tell(d.nameLoadBalancers(ctx, groups))
		}
	}
}

func (d *Directory) untilDue(urgent bool) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	wait, now := d.opts.RefreshInterval, time.Now()
	for _, l := range d.lookups {
		if l.urgent == urgent && !l.busy {
			wait = min(wait, l.due.Sub(now))
		}
	}
	return wait
}

// takeBatch picks the look-up that has waited longest, and those that can share its call.
func (d *Directory) takeBatch(urgent bool) []*lookup {
	d.mu.Lock()
	defer d.mu.Unlock()
	var due, batch []*lookup
	now := time.Now()
	for _, l := range d.lookups {
		if l.urgent == urgent && !l.busy && !l.due.After(now) {
			due = append(due, l)
		}
	}
	slices.SortFunc(due, func(a, b *lookup) int { return a.due.Compare(b.due) })
	for _, l := range due {
		if len(batch) < due[0].batch && l.batch == due[0].batch && isARN(l.ref) == isARN(due[0].ref) {
			l.busy = true
			batch = append(batch, l)
		}
	}
	return batch
}

func (d *Directory) fetch(ctx, admitted context.Context, batch []*lookup) ([]Group, error) {
	refs := make([]string, len(batch))
	for i, l := range batch {
		refs[i] = l.ref
	}
	admitted, cancel := context.WithTimeout(admitted, callTimeout)
	defer cancel()
	groups, err := describeGroups(admitted, d.opts.API, refs, once)
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	err = d.follow(ctx, func(ctx context.Context) error { return describeTags(ctx, d.opts.API, groups, once) })
	if err != nil {
		return nil, err
	}
	return groups, nil
}

// follow makes a later call of a batch. It goes ahead of new batches, since this one is half done.
func (d *Directory) follow(ctx context.Context, call func(context.Context) error) error {
	ctx, err := d.opts.Budget.Admit(ctx, PriorityPoll, "")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return call(ctx)
}

// record stores the outcome of a batch and returns the look-ups that it changed.
func (d *Directory) record(batch []*lookup, groups []Group, began time.Time, err error) (changed []*lookup) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.signal()
	for _, l := range batch {
		l.busy = false
		group, problem := l.group, l.err
		i := slices.IndexFunc(groups, func(g Group) bool { return g.ARN == l.ref || strings.EqualFold(g.Name, l.ref) })
		switch {
		case i >= 0:
			d.found(l, groups[i], began)
		case len(batch) > 1 && (err == nil || IsRefusal(err)):
			l.batch = len(batch) / 2
		case err == nil:
			l.failed(ErrNotFound)
		default:
			l.failed(err)
		}
		if !reflect.DeepEqual(group, l.group) || !sameFault(problem, l.err) {
			changed = append(changed, l)
		}
	}
	return changed
}

func (d *Directory) found(l *lookup, g Group, began time.Time) {
	g.DNSName = d.dnsNames[g.LoadBalancer]
	l.group, l.err, l.readAt, l.retry, l.batch = g, nil, began, backoff{}, maxLookupBatch
	if l.onRead != nil {
		go l.onRead() // It takes the lock that is held around calls of current.
		l.onRead = nil
	}
	if l.due.After(began) {
		return // Refresh was called during the read.
	}
	// All groups fall due together, so that they are read twenty to a call.
	interval := d.opts.RefreshInterval
	l.due, l.urgent = d.epoch.Add(time.Since(d.epoch).Truncate(interval)+interval), false
}

func (l *lookup) failed(err error) {
	l.retry.fail(time.Now(), err)
	l.due = l.retry.until
	if IsRefusal(err) {
		l.batch, l.urgent = 1, false
	}
	if IsNotFound(err) || l.err != nil && l.retry.persistent() != nil {
		l.group, l.err = Group{}, err
	}
}

// sameFault compares errors by kind, since each reply carries a new request ID.
func sameFault(a, b error) bool {
	return (a == nil) == (b == nil) && (a == ErrPending) == (b == ErrPending) && Code(a) == Code(b) //nolint:errorlint // never wrapped
}

// nameLoadBalancers fills in DNS names, which never change. They are a courtesy, so a failure only
// has the groups read again.
func (d *Directory) nameLoadBalancers(ctx context.Context, groups []Group) (changed []*lookup) {
	var unnamed []string
	d.mu.Lock()
	for _, g := range groups {
		if lb := g.LoadBalancer; lb != "" && d.dnsNames[lb] == "" && !slices.Contains(unnamed, lb) {
			unnamed = append(unnamed, lb)
		}
	}
	d.mu.Unlock()
	if len(unnamed) == 0 {
		return nil
	}
	var out *elbv2.DescribeLoadBalancersOutput
	err := d.follow(ctx, func(ctx context.Context) (err error) {
		out, err = d.opts.API.DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{LoadBalancerArns: unnamed}, once)
		return err
	})

	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		for _, lb := range out.LoadBalancers {
			d.dnsNames[aws.ToString(lb.LoadBalancerArn)] = aws.ToString(lb.DNSName)
		}
	}
	for _, l := range d.lookups {
		switch name := d.dnsNames[l.group.LoadBalancer]; {
		case name != l.group.DNSName:
			l.group.DNSName = name
			changed = append(changed, l)
		case err != nil && !IsDenied(err) && slices.Contains(unnamed, l.group.LoadBalancer):
			l.due = time.Now().Add(min(10*time.Second, time.Until(l.due)))
			d.signal()
		}
	}
	return changed
}
