//! Selects the shard of a document from its id, as the node does.

#[derive(Clone, Copy)]
pub struct ShardRouter {
    pub shard_count: u32,
}

impl ShardRouter {
    /// Returns the default `number_of_routing_shards`, which allows splitting the index up to about 1,024 shards.
    pub fn count_routing_shards(self) -> u32 {
        self.shard_count << 10u32.saturating_sub(self.shard_count.next_power_of_two().ilog2()).max(1)
    }

    pub fn select_shard(self, id: &str) -> u32 {
        if self.shard_count == 1 {
            return 0;
        }
        let bytes: Vec<_> = id.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let (hash, routing_count) = (murmur3::murmur3_32_of_slice(&bytes, 0) as i32, self.count_routing_shards());
        hash.rem_euclid(routing_count as i32) as u32 / (routing_count / self.shard_count)
    }
}
