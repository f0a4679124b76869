//go:build !purego

#include "textflag.h"

// Each row of a tile is held in two vector registers, left and right.
//
// SI, DI   rows 0 and 4 of A      R8, R10  one and three rows of A, in bytes
// BX       the panel of B         CX       steps left, at least 1
// DX       C                      R9       one row of C, in bytes

#define ADDRESSES \
	SHLQ $2, R8;          \
	SHLQ $2, R9;          \
	LEAQ (R8)(R8*2), R10; \
	LEAQ (SI)(R8*4), DI

#define START(at, left, right) \
	VBROADCASTSS at(AX), left; \
	VMOVAPS      left, right

#define LOAD(half, left, right) \
	VMOVUPS (AX), left;      \
	VMOVUPS half(AX), right; \
	ADDQ    R9, AX

#define ROW(a, spread, bLeft, bRight, left, right) \
	VBROADCASTSS a, spread;           \
	VFMADD231PS  bLeft, spread, left; \
	VFMADD231PS  bRight, spread, right

#define STORE(half, left, right) \
	VMOVUPS left, (DX);      \
	VMOVUPS right, half(DX); \
	ADDQ    R9, DX

// func tileAVX2(depth int, a *float32, aStride int, panel, c *float32, cStride int, start *float32)
TEXT ·tileAVX2(SB), NOSPLIT, $0-56
	MOVQ depth+0(FP), CX
	MOVQ a+8(FP), SI
	MOVQ aStride+16(FP), R8
	MOVQ panel+24(FP), BX
	MOVQ c+32(FP), DX
	MOVQ cStride+40(FP), R9
	MOVQ start+48(FP), AX
	ADDRESSES
	TESTQ AX, AX
	JZ   resume
	START(0, Y0, Y1)
	START(4, Y2, Y3)
	START(8, Y4, Y5)
	START(12, Y6, Y7)
	START(16, Y8, Y9)
	START(20, Y10, Y11)
	JMP  step

resume:
	MOVQ DX, AX
	LOAD(32, Y0, Y1)
	LOAD(32, Y2, Y3)
	LOAD(32, Y4, Y5)
	LOAD(32, Y6, Y7)
	LOAD(32, Y8, Y9)
	LOAD(32, Y10, Y11)

step:
	VMOVUPS (BX), Y12
	VMOVUPS 32(BX), Y13
	ROW((SI), Y14, Y12, Y13, Y0, Y1)
	ROW((SI)(R8*1), Y15, Y12, Y13, Y2, Y3)
	ROW((SI)(R8*2), Y14, Y12, Y13, Y4, Y5)
	ROW((SI)(R10*1), Y15, Y12, Y13, Y6, Y7)
	ROW((DI), Y14, Y12, Y13, Y8, Y9)
	ROW((DI)(R8*1), Y15, Y12, Y13, Y10, Y11)
	ADDQ $4, SI
	ADDQ $4, DI
	ADDQ $64, BX
	DECQ CX
	JNZ  step

	STORE(32, Y0, Y1)
	STORE(32, Y2, Y3)
	STORE(32, Y4, Y5)
	STORE(32, Y6, Y7)
	STORE(32, Y8, Y9)
	STORE(32, Y10, Y11)
	VZEROUPPER
	RET

// func tileAVX512(depth int, a *float32, aStride int, panel, c *float32, cStride int, start *float32)
TEXT ·tileAVX512(SB), NOSPLIT, $0-56
	MOVQ depth+0(FP), CX
	MOVQ a+8(FP), SI
	MOVQ aStride+16(FP), R8
	MOVQ panel+24(FP), BX
	MOVQ c+32(FP), DX
	MOVQ cStride+40(FP), R9
	MOVQ start+48(FP), AX
	ADDRESSES
	TESTQ AX, AX
	JZ   resume
	START(0, Z0, Z1)
	START(4, Z2, Z3)
	START(8, Z4, Z5)
	START(12, Z6, Z7)
	START(16, Z8, Z9)
	START(20, Z10, Z11)
	START(24, Z12, Z13)
	START(28, Z14, Z15)
	JMP  step

resume:
	MOVQ DX, AX
	LOAD(64, Z0, Z1)
	LOAD(64, Z2, Z3)
	LOAD(64, Z4, Z5)
	LOAD(64, Z6, Z7)
	LOAD(64, Z8, Z9)
	LOAD(64, Z10, Z11)
	LOAD(64, Z12, Z13)
	LOAD(64, Z14, Z15)

step:
	VMOVUPS (BX), Z16
	VMOVUPS 64(BX), Z17
	ROW((SI), Z18, Z16, Z17, Z0, Z1)
	ROW((SI)(R8*1), Z19, Z16, Z17, Z2, Z3)
	ROW((SI)(R8*2), Z18, Z16, Z17, Z4, Z5)
	ROW((SI)(R10*1), Z19, Z16, Z17, Z6, Z7)
	ROW((DI), Z18, Z16, Z17, Z8, Z9)
	ROW((DI)(R8*1), Z19, Z16, Z17, Z10, Z11)
	ROW((DI)(R8*2), Z18, Z16, Z17, Z12, Z13)
	ROW((DI)(R10*1), Z19, Z16, Z17, Z14, Z15)
	ADDQ $4, SI
	ADDQ $4, DI
	ADDQ $128, BX
	DECQ CX
	JNZ  step

	STORE(64, Z0, Z1)
	STORE(64, Z2, Z3)
	STORE(64, Z4, Z5)
	STORE(64, Z6, Z7)
	STORE(64, Z8, Z9)
	STORE(64, Z10, Z11)
	STORE(64, Z12, Z13)
	STORE(64, Z14, Z15)
	VZEROUPPER
	RET
