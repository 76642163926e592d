//! The sink that formats cells as text in parallel, and prints them in key order.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};

use hb2bt_core::{
    Acknowledger, CellBatch, CellCounts, Error, PartitionWriter, Result, Sink, SinkRequirements,
    Task, TaskOrder,
};

use crate::format::TextFormat;

const CHUNK_BYTES: usize = 128 << 10;
/// A task's text waits in memory until all earlier tasks are printed, so tasks are small.
const MAX_TASK_BYTES: u64 = 1 << 20;

enum Message {
    Chunk(Vec<u8>),
    End(Box<(Acknowledger, CellCounts)>),
}

/// The workers' half. Each task gets a bounded channel to the [`TextPrinter`].
pub(crate) struct TextSink {
    format: TextFormat,
    thread_count: usize,
    /// Carries each task's sequence number and channel.
    channels: Sender<(usize, Receiver<Message>)>,
}

/// The half that prints on the caller's thread.
pub(crate) struct TextPrinter(Receiver<(usize, Receiver<Message>)>);

impl TextSink {
    pub fn new(format: TextFormat, thread_count: usize) -> (Self, TextPrinter) {
        let (channels, receiver) = mpsc::channel();
        let sink = Self {
            format,
            thread_count,
            channels,
        };
        (sink, TextPrinter(receiver))
    }
}

impl TextPrinter {
    /// Writes the text of each task to `output`, until the sink is dropped or a task fails.
    pub fn print_all(self, output: &mut dyn Write) -> Result<()> {
        let (mut waiting, mut next_number) = (BTreeMap::new(), 0);
        for (sequence_number, messages) in self.0 {
            waiting.insert(sequence_number, messages);
            while let Some(messages) = waiting.remove(&next_number) {
                loop {
                    match messages.recv() {
                        Ok(Message::Chunk(text)) => {
                            output.write_all(&text).map_err(Error::Output)?
                        }
                        Ok(Message::End(end)) => break end.0.acknowledge(end.1),
                        // The task failed, and the executor returns its error.
                        Err(_) => return Ok(()),
                    }
                }
                next_number += 1;
            }
        }
        output.flush().map_err(Error::Output)
    }
}

impl Sink for TextSink {
    fn requirements(&self) -> SinkRequirements {
        SinkRequirements {
            needs_sorted_input: true,
            task_order: TaskOrder::Sequential {
                max_unacknowledged: self.thread_count + 1,
            },
            max_task_bytes: Some(MAX_TASK_BYTES),
            ..SinkRequirements::default()
        }
    }

    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        let capacity = task.job.sink_memory() / CHUNK_BYTES / (self.thread_count + 1);
        let (messages, receiver) = mpsc::sync_channel(capacity.max(1));
        (self.channels.send((task.sequence_number, receiver))).map_err(|_| Error::Cancelled)?;
        Ok(Box::new(TextWriter {
            format: self.format,
            messages,
            chunk: allocate_chunk(),
            counts: CellCounts::default(),
        }))
    }
}

struct TextWriter {
    format: TextFormat,
    messages: SyncSender<Message>,
    chunk: Vec<u8>,
    counts: CellCounts,
}

fn allocate_chunk() -> Vec<u8> {
    Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8)
}

/// Fails if the printer has stopped.
fn send_message(messages: &SyncSender<Message>, message: Message) -> Result<()> {
    messages.send(message).map_err(|_| Error::Cancelled)
}

impl PartitionWriter for TextWriter {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.counts.written += batch.len() as u64;
        let flush = |chunk: &mut Vec<u8>| match chunk.len() < CHUNK_BYTES {
            true => Ok(()),
            false => {
                let full_chunk = std::mem::replace(chunk, allocate_chunk());
                send_message(&self.messages, Message::Chunk(full_chunk))
            }
        };
        (batch.cells())
            .try_for_each(|cell| self.format.append_line(&cell, b"", &mut self.chunk, flush))
    }

    fn finish(self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        send_message(&self.messages, Message::Chunk(self.chunk))?;
        send_message(
            &self.messages,
            Message::End(Box::new((acknowledger, self.counts))),
        )
    }
}
