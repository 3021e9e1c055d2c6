//! The FNV functions (§1 of the statement) and the random generator (§6).

pub const FNV_PRIME: u32 = 0x0100_0193;
pub const FNV_BASIS: u32 = 0x811c_9dc5;

#[inline(always)]
pub fn fnv1(hash: u32, word: u32) -> u32 {
    hash.wrapping_mul(FNV_PRIME) ^ word
}

#[inline(always)]
pub fn fnv1a(hash: u32, word: u32) -> u32 {
    (hash ^ word).wrapping_mul(FNV_PRIME)
}

/// Marsaglia's KISS99.
#[derive(Clone, Copy)]
pub struct Kiss {
    z: u32,
    w: u32,
    s: u32,
    c: u32,
}

impl Kiss {
    #[inline(always)]
    pub fn new(seeds: [u32; 4]) -> Self {
        let z = fnv1a(FNV_BASIS, seeds[0]);
        let w = fnv1a(z, seeds[1]);
        let s = fnv1a(w, seeds[2]);
        let c = fnv1a(s, seeds[3]);
        Self { z, w, s, c }
    }

    #[inline(always)]
    pub fn draw(&mut self) -> u32 {
        self.z = 36969 * (self.z & 0xffff) + (self.z >> 16);
        self.w = 18000 * (self.w & 0xffff) + (self.w >> 16);
        self.s ^= self.s << 17;
        self.s ^= self.s >> 13;
        self.s ^= self.s << 5;
        self.c = self.c.wrapping_mul(69069).wrapping_add(1_234_567);
        ((self.z << 16).wrapping_add(self.w) ^ self.c).wrapping_add(self.s)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generator_gives_the_published_draws() {
        let mut kiss = Kiss {
            z: 362_436_069,
            w: 521_288_629,
            s: 123_456_789,
            c: 380_116_160,
        };
        let draws: Vec<u32> = (0..100_000).map(|_| kiss.draw()).collect();
        assert_eq!(draws[..3], [769_445_856, 742_012_328, 2_121_196_314]);
        assert_eq!(draws[99_999], 941_074_834);
    }
}
