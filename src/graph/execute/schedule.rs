//! Where cells run: on rayon, unless getting there would cost more than the work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use async_task::{Builder, Runnable, Task};
use tokio::runtime::Handle;

/// A step that is shorter than this is not worth waking another thread for.
const BRIEF: Duration = Duration::from_micros(200);

/// Runs a future on rayon's threads, where it can still use tokio's sockets and timers.
///
/// One that the network thread wakes, and whose last step was brief, takes its next step right there.
/// In a plain sweep the hand-over would otherwise be a fifth of each call's CPU.
pub(super) fn spawn<T: Send + 'static>(
    future: impl Future<Output = T> + Send + 'static,
) -> Task<T> {
    let (runtime, was_brief) = (Handle::current(), Arc::new(AtomicBool::new(false)));
    let (mut future, is_brief) = (Box::pin(future), was_brief.clone());
    let timed = std::future::poll_fn(move |context| {
        let started = Instant::now();
        let step = future.as_mut().poll(context);
        is_brief.store(started.elapsed() < BRIEF, Relaxed);
        step
    });
    let schedule = move |job: Runnable| {
        if was_brief.load(Relaxed) && rayon::current_thread_index().is_none() {
            runtime.spawn(async move { job.run() });
        } else {
            let runtime = runtime.clone();
            rayon::spawn_fifo(move || {
                let _context = runtime.enter();
                job.run();
            });
        }
    };
    let (job, task) = Builder::new().propagate_panic(true).spawn(|()| timed, schedule);
    job.schedule();
    task
}

/// Lets the other futures have the thread.
pub(super) async fn yield_now() {
    let mut yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
