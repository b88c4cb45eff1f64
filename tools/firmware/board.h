/* What start.c gives the tests' firmware. */
#ifndef BITTRUE_FIRMWARE_BOARD_H_
#define BITTRUE_FIRMWARE_BOARD_H_

#ifdef __cplusplus
extern "C" {
#endif

void SerialWrite(const char* text);

#ifdef __cplusplus
}
#endif

#endif /* BITTRUE_FIRMWARE_BOARD_H_ */
