package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

// tracer exports one trace for each round of a run. It keeps no open span: a span is created from the stored times
// when its run or try ends, so one that an earlier process started is complete.
type tracer struct {
	client    *otlpClient
	provider  *sdktrace.TracerProvider
	sdkTracer trace.Tracer
}

func newTracer(version string, log *slog.Logger) (*tracer, error) {
	client, err := newOTLPClient(log)
	if err != nil {
		return nil, err
	}
	ctx := context.Background()
	serviceResource, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "dagc"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	spanExporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return nil, err
	}
	var batchOptions []sdktrace.BatchSpanProcessorOption
	if os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE") == "" {
		// One commit can end more tries than the SDK's default queue holds.
		batchOptions = append(batchOptions, sdktrace.WithMaxQueueSize(maxQueueLength))
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(spanExporter, batchOptions...),
		sdktrace.WithResource(serviceResource), sdktrace.WithIDGenerator(contextIDGenerator{}))
	return &tracer{client: client, provider: provider, sdkTracer: provider.Tracer("dagc")}, nil
}

// digestKey is the context key of the digest that contextIDGenerator reads.
type digestKey struct{}

// contextIDGenerator implements sdktrace.IDGenerator with parts of the context's digest.
type contextIDGenerator struct{}

func (g contextIDGenerator) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	digest := ctx.Value(digestKey{}).([32]byte)
	traceID := trace.TraceID(digest[:16])
	return traceID, g.NewSpanID(ctx, traceID)
}

func (contextIDGenerator) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	digest := ctx.Value(digestKey{}).([32]byte)
	return trace.SpanID(digest[16:24])
}

// startRunSpan returns the root span of run. Unless it is ended, it only provides ids and the sampling decision.
func (t *tracer) startRunSpan(run *Run) (context.Context, trace.Span) {
	ctx := context.WithValue(context.Background(), digestKey{}, run.hashRound())
	startTime := cmp.Or(run.Status.Started, run.Status.Due, run.Status.Ended)
	return t.sdkTracer.Start(ctx, run.Record.DagID, trace.WithTimestamp(startTime))
}

func (t *tracer) startTrySpan(run *Run, key engine.Key, tryNumber int, startTime time.Time) (context.Context, trace.Span) {
	ctx, _ := t.startRunSpan(run)
	ctx = context.WithValue(ctx, digestKey{}, run.hashTry(key, tryNumber))
	key.Index = engine.Unmapped // Span names must have a low cardinality.
	return t.sdkTracer.Start(ctx, key.String(), trace.WithTimestamp(startTime))
}

func (t *tracer) getTraceParent(run *Run, attempt engine.Attempt) string {
	ctx, _ := t.startTrySpan(run, attempt.Key, attempt.Try, time.Time{})
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier.Get("traceparent")
}

func (*tracer) reportRunStart(*Run)             {}
func (*tracer) reportTryStart(*Run, *store.Try) {}

func (t *tracer) reportRunEnd(run *Run, errorMessage string) {
	_, span := t.startRunSpan(run)
	setCommonAttributes(span, run, string(run.Status.DisplayState()))
	span.SetAttributes(
		attribute.String("dagc.run.type", run.Record.Type),
		attribute.String("dagc.run.logical_date", run.Record.LogicalDate.UTC().Format(time.RFC3339Nano)),
	)
	if run.URL != "" {
		span.SetAttributes(attribute.String("dagc.run.url", run.URL))
	}
	if run.Status.State == engine.RunFailed {
		span.SetStatus(codes.Error, errorMessage)
	}
	span.End(trace.WithTimestamp(run.Status.Ended))
}

func (t *tracer) reportTryEnd(run *Run, try *store.Try) {
	_, span := t.startTrySpan(run, try.Key, try.Try, cmp.Or(try.Started, try.At))
	setCommonAttributes(span, run, string(try.State))
	span.SetAttributes(attribute.String("dagc.task.id", try.Task), attribute.Int("dagc.task.try", try.Try))
	if try.Index != engine.Unmapped {
		span.SetAttributes(attribute.Int("dagc.task.map_index", try.Index))
	}
	if try.State == engine.Failed {
		span.SetStatus(codes.Error, try.Message)
	}
	span.End(trace.WithTimestamp(try.At))
}

func setCommonAttributes(span trace.Span, run *Run, state string) {
	span.SetAttributes(
		attribute.String("dagc.dag.id", run.Record.DagID),
		attribute.String("dagc.run.id", run.Record.RunID),
		attribute.String("dagc.state", state),
	)
}

func (t *tracer) shutdown(ctx context.Context) {
	t.client.beginShutdown(ctx)
	_ = t.provider.Shutdown(ctx) // The sender logs the request that timed out.
}
