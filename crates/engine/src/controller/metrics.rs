//! Prometheus metrics.

use std::{fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text::{encode, encode_registry},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::Leadership;

type ByController<M> = Family<[(&'static str, &'static str); 1], M>;

/// The Prometheus registry of one process, with the metrics that every controller has.
pub struct Metrics {
    registry: Registry,
    /// Those that a controller names itself.
    own: Arc<Mutex<Registry>>,
    leadership: Leadership,
    leader: Gauge,
    reconciles: ByController<Counter>,
    errors: ByController<Counter>,
    repairs: ByController<Counter>,
    queue_depth: ByController<Gauge>,
    time_to_ready: ByController<Histogram>,
}

impl Metrics {
    /// The media type of [`Self::render`].
    pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    /// Metrics of no controller yet.
    pub fn new(leadership: Leadership) -> Self {
        // From 50 ms to 27 minutes.
        let histogram = || Histogram::new(exponential_buckets(0.05, 2.0, 16));
        let mut metrics = Self {
            registry: Registry::with_prefix("windlass"),
            own: Arc::default(),
            leadership,
            leader: Gauge::default(),
            reconciles: Family::default(),
            errors: Family::default(),
            repairs: Family::default(),
            queue_depth: Family::default(),
            time_to_ready: Family::new_with_constructor(histogram),
        };
        metrics.register();
        metrics
    }

    fn register(&mut self) {
        let registry = &mut self.registry;
        registry.register("leader", "1 while this process leads", self.leader.clone());
        for (name, help, counter) in [
            ("reconciles", "Reconciles", &self.reconciles),
            ("reconcile_errors", "Reconciles that failed", &self.errors),
            ("repairs", "Objects restored after drift", &self.repairs),
        ] {
            registry.register(name, help, counter.clone());
        }
        let help = "Resources with a reconcile due";
        registry.register("queue_depth", help, self.queue_depth.clone());
        let help = "How long a resource took to become ready";
        registry.register("time_to_ready_seconds", help, self.time_to_ready.clone());
    }

    /// One controller's metrics, which are shown from now on.
    pub fn meter(&self, controller: &'static str) -> Meter {
        let labels = [("controller", controller)];
        Meter {
            own: self.own.clone(),
            reconciles: self.reconciles.get_or_create(&labels).clone(),
            errors: self.errors.get_or_create(&labels).clone(),
            repairs: self.repairs.get_or_create(&labels).clone(),
            queue_depth: self.queue_depth.get_or_create(&labels).clone(),
            time_to_ready: self.time_to_ready.get_or_create(&labels).clone(),
        }
    }

    /// All of them, as OpenMetrics text.
    pub fn render(&self) -> Result<String, fmt::Error> {
        self.leader.set(self.leadership.is_leading().into());
        let mut text = String::new();
        encode_registry(&mut text, &self.own.lock())?;
        encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

/// The handle through which one controller updates its metrics.
#[derive(Clone)]
pub struct Meter {
    own: Arc<Mutex<Registry>>,
    reconciles: Counter,
    errors: Counter,
    repairs: Counter,
    queue_depth: Gauge,
    time_to_ready: Histogram,
}

impl Meter {
    /// A new gauge of exactly this name.
    pub fn gauge(&self, name: &str, help: &str) -> Gauge {
        let gauge = Gauge::default();
        self.own.lock().register(name, help, gauge.clone());
        gauge
    }

    /// Counts a reconcile and, unless `ok`, an error.
    pub fn reconciled(&self, ok: bool) {
        self.reconciles.inc();
        self.errors.inc_by((!ok).into());
    }

    /// Counts an object that was restored.
    pub fn repaired(&self) {
        self.repairs.inc();
    }

    /// Notes how long a resource took to become ready.
    pub fn became_ready(&self, after: Duration) {
        self.time_to_ready.observe(after.as_secs_f64());
    }

    /// Raises the queue's depth until the result is dropped.
    pub fn queued(&self) -> Queued {
        self.queue_depth.inc();
        Queued(self.queue_depth.clone())
    }
}

/// A guard that counts one pending reconcile in the queue depth until it is dropped.
#[must_use]
pub struct Queued(Gauge);

impl Drop for Queued {
    fn drop(&mut self) {
        self.0.dec();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_controller_is_counted_apart() {
        let metrics = Metrics::new(Leadership::always());
        let (meter, _idle) = (metrics.meter("a"), metrics.meter("b"));
        meter.reconciled(true);
        meter.reconciled(false);
        meter.repaired();
        meter.became_ready(Duration::from_millis(1500));
        let _waiting = meter.queued();
        drop(meter.queued());
        let text = metrics.render().unwrap();
        for expected in [
            "windlass_leader 1",
            r#"windlass_reconciles_total{controller="a"} 2"#,
            r#"windlass_reconciles_total{controller="b"} 0"#,
            r#"windlass_reconcile_errors_total{controller="a"} 1"#,
            r#"windlass_repairs_total{controller="a"} 1"#,
            r#"windlass_queue_depth{controller="a"} 1"#,
            r#"windlass_time_to_ready_seconds_sum{controller="a"} 1.5"#,
        ] {
            assert!(
                text.lines().any(|line| line == expected),
                "{expected}\n{text}"
            );
        }
    }
}
