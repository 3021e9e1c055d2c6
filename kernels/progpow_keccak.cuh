// Code that both ProgPoW kernels use. The host places it in front of each.

constexpr unsigned FNV_PRIME = 0x01000193;

__constant__ const unsigned long long ROUND_CONSTANTS[24] = {
    0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000,
    0x000000000000808b, 0x0000000080000001, 0x8000000080008081, 0x8000000000008009,
    0x000000000000008a, 0x0000000000000088, 0x0000000080008009, 0x000000008000000a,
    0x000000008000808b, 0x800000000000008b, 0x8000000000008089, 0x8000000000008003,
    0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
};

template <class Cell> __device__ __forceinline__ Cell rotate_cell(Cell cell, unsigned bits) {
    constexpr unsigned WIDTH = 8 * sizeof(Cell);
    return cell << bits % WIDTH | cell >> (0 - bits) % WIDTH;
}

// Keccak-f[800] on 32-bit cells, and f[1600] on 64-bit ones.
template <class Cell> __device__ __forceinline__ void keccak(Cell (&cells)[25]) {
    constexpr unsigned ROTATIONS[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                        25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};
#pragma unroll 1
    for (int round = 0; round < (sizeof(Cell) == 4 ? 22 : 24); round++) {
        Cell columns[5] = {}, moved[25];
#pragma unroll
        for (int i = 0; i < 25; i++) columns[i % 5] ^= cells[i];
#pragma unroll
        for (int i = 0; i < 25; i++) {
            const int x = i % 5, y = i / 5;
            const Cell cell = cells[i] ^ columns[(x + 4) % 5] ^ rotate_cell(columns[(x + 1) % 5], 1);
            moved[y + 5 * ((2 * x + 3 * y) % 5)] = rotate_cell(cell, ROTATIONS[i]);
        }
#pragma unroll
        for (int i = 0; i < 25; i++) {
            const int row = i / 5 * 5;
            cells[i] = moved[i] ^ (~moved[row + (i + 1) % 5] & moved[row + (i + 2) % 5]);
        }
        cells[0] ^= (Cell)ROUND_CONSTANTS[round];
    }
}
