//! Spawning tasks and blocking on them.

use std::future::pending;
use std::sync::mpsc;
use std::time::Duration;

use hb2bt_runtime::{Error, block_on, spawn, spawn_blocking};
use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::time::sleep;

#[test]
fn wait_and_block_on_work_inside_runtime_without_timers() {
    let outer_runtime = Builder::new_current_thread().build().unwrap();
    outer_runtime.block_on(async {
        // The loop outlasts tokio's cooperative budget of 128 operations.
        for index in 0..300 {
            assert_eq!(spawn(async move { index }).unwrap().wait().unwrap(), index);
            assert_eq!(block_on(spawn(async { 7 }).unwrap()).unwrap().unwrap(), 7);
        }
        block_on(async { sleep(Duration::from_millis(1)).await }).unwrap();
    });
}

#[test]
fn dropping_task_aborts_it() {
    let (sender, receiver) = mpsc::channel::<()>();
    let task = spawn(async move {
        pending::<()>().await;
        drop(sender);
    });
    drop(task.unwrap());
    assert_eq!(receiver.recv(), Err(mpsc::RecvError));
}

#[test]
fn panic_in_task_becomes_error() {
    let task = spawn(async { panic!("expected by the test") }).unwrap();
    assert!(matches!(task.wait(), Err(Error::TaskPanicked)));
}

#[test]
fn spawn_blocking_does_not_occupy_worker_threads() {
    let core_count = std::thread::available_parallelism().unwrap().get();
    let (senders, blocked_tasks): (Vec<_>, Vec<_>) = (0..core_count)
        .map(|_| {
            let (sender, receiver) = oneshot::channel();
            (sender, spawn_blocking(|| receiver.blocking_recv()).unwrap())
        })
        .unzip();
    let unblock = async { senders.into_iter().try_for_each(|sender| sender.send(7)) };
    assert_eq!(spawn(unblock).unwrap().wait().unwrap(), Ok(()));
    for task in blocked_tasks {
        assert_eq!(task.wait().unwrap(), Ok(7));
    }
}
