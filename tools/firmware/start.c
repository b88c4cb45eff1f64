/* Starts a Cortex-M on QEMU's MPS2 boards, and ends QEMU with the status of main(). */
#include <stdint.h>
#include <string.h>

#include "board.h"

typedef void (*Function)(void);

/* From mps2.ld. */
extern uint8_t data_in_flash[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
extern const Function constructors_start[], constructors_end[];

int main(void);

enum { kFaultStatus = 70 };

typedef struct {
  uint32_t data, state, control, interrupts, divider;
} Uart;

static volatile Uart* const kUart = (volatile Uart*)0x40004000;

void SerialWrite(const char* text) {
  for (; *text != '\0'; ++text) {
    while ((kUart->state & 1u) != 0) continue; /* Its buffer is full. */
    kUart->data = (uint8_t)*text;
  }
}

/* Semihosting's SYS_EXIT_EXTENDED, for the reason "application exit". */
static void Exit(int status) {
  const uint32_t block[] = {0x20026, (uint32_t)status};
  __asm__ volatile("movs r0, #0x20; mov r1, %0; bkpt 0xAB" : : "r"(block) : "r0", "r1", "memory");
}

static void Reset(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xE000ED88 |= 0xFu << 20; /* CPACR: full access to the FPU. */
  __asm__ volatile("dsb; isb" : : : "memory");
#endif
  memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
  memset(bss_start, 0, (size_t)(bss_end - bss_start));
  kUart->divider = 16;
  kUart->control = 1; /* Transmit. */
  for (const Function* each = constructors_start; each != constructors_end; ++each) (*each)();
  Exit(main());
}

/* Other faults are not enabled, so they all arrive here. */
static void Fault(void) {
  SerialWrite("HardFault\n");
  Exit(kFaultStatus);
}

__attribute__((section(".vectors"), used)) static const struct {
  uint8_t* stack;
  Function reset, nmi, hard_fault;
} kVectors = {stack_top, Reset, Fault, Fault};
