//! Imports a snapshot with each row key reversed, shows progress, and stops at a deadline.
//!
//!     cargo run --example rewrite_keys -- testdata/snapshots/demo memory: 3600

use std::error::Error;
use std::thread;
use std::time::{Duration, Instant};

use hb2bt::{Destination, ImportOptions, Input, Job, RowKeys, Selection};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [source, destination, seconds] = &arguments[..] else {
        return Err("give SOURCE DEST SECONDS".into());
    };
    let deadline = Instant::now() + Duration::from_secs(seconds.parse()?);
    let inputs = Input::open(source, &Default::default())?;
    let destination = Destination::open(destination, &Default::default())?;
    let reversed = RowKeys::new("reversed", |old, new| new.extend(old.iter().rev()));
    let options = ImportOptions {
        row_keys: Some(reversed),
        ..ImportOptions::default()
    };

    let job = Job::default();
    let outcome = thread::scope(|scope| {
        let import = scope.spawn(|| {
            hb2bt::import(
                &inputs,
                &Selection::everything(),
                &destination,
                &options,
                &job,
            )
        });
        while !import.is_finished() {
            if let Some(status) = job.progress.status() {
                eprintln!(
                    "{}: {} of {} bytes",
                    status.phase, status.bytes, status.total_bytes
                );
            }
            if Instant::now() > deadline {
                job.progress.cancel();
            }
            thread::sleep(Duration::from_millis(200));
        }
        import.join().expect("the import does not panic")
    });
    match outcome {
        Ok(report) => println!(
            "wrote {} cells and set {} aside",
            report.total.written,
            report.total.set_aside.total()
        ),
        Err(hb2bt::Error::Cancelled) => {
            println!("stopped at the deadline; run this again to resume")
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
