// choicerig reward board, for an Arduino Uno. docs/reward.md has the wiring and the protocol.
// hardware/reward/board_simulator.py is this program in Python: one set of tests runs on both.

#include <Arduino.h>
#include <avr/wdt.h>
#include <util/crc16.h>

// Pin 13 stays unused, because the bootloader flashes it.
const uint8_t FIRST_CODE_PIN = 2;  // eight lines, lowest bit first
const uint8_t STROBE_PIN = 10;
const uint8_t VALVE_PIN = 11;
const uint8_t PUMP_PIN = 12;
const uint8_t LIGHT_PIN = A0;
const uint8_t LIGHT_FITTED_PIN = A1;  // grounded by the photodiode's plug

const uint32_t VERSION = 1;
const uint8_t SYNC = 0xA5;
const uint8_t FRAME_BYTES = 10;
const uint16_t ID_WINDOW = 64;
const uint32_t HOST_SILENCE_US = 1000000;
const uint32_t STROBE_US = 1000;
const uint32_t REFILL_US = 60000;  // a thousandth of each budget comes back this often

enum Refusal { BAD_ID = 1, BUSY, LENGTH, DUTY };

struct Frame {
  char kind;
  uint16_t id;
  uint32_t value;
};

// The pump's longer pulses have a pin of their own, so no command can give them to the valve.
struct Output {
  const uint8_t pin;
  const uint32_t maxPulseUs;
  const uint32_t budgetUs;
  uint32_t leftUs;
};
Output valve = {VALVE_PIN, 1000000, 20000000, 20000000};
Output pump = {PUMP_PIN, 10000000, 55000000, 55000000};

uint8_t held[FRAME_BYTES];
uint8_t heldBytes = 0;
uint32_t heardUs = 0, refilledUs = 0;

bool greeted = false;
uint16_t lastId = 0;
Frame answer = {0, 0, 0};  // to the latest pulse, kept for a repeat

Output *flowing = nullptr;
uint16_t pulseId;
uint32_t pulseStartUs, pulseUs;

bool coding = false;
uint8_t code;
uint32_t codeStartUs;

bool watching = false, lightWasHigh;
uint16_t watchId;
uint32_t watchStartUs;

uint16_t checksum(const uint8_t *bytes, uint8_t count) {
  uint16_t crc = 0xFFFF;
  while (count--) crc = _crc_xmodem_update(crc, *bytes++);
  return crc;
}

void send(char kind, uint16_t id, uint32_t value) {
  uint8_t bytes[FRAME_BYTES] = {SYNC, uint8_t(kind), highByte(id), lowByte(id)};
  for (uint8_t i = 7; i >= 4; i--, value >>= 8) bytes[i] = lowByte(value);
  uint16_t crc = checksum(bytes, 8);
  bytes[8] = highByte(crc);
  bytes[9] = lowByte(crc);
  Serial.write(bytes, FRAME_BYTES);
}

void acknowledge(char kind, uint16_t id, uint32_t value) {
  answer = {kind, id, value};
  send(kind, id, value);
}

void closeOutput() {
  if (!flowing) return;
  digitalWrite(flowing->pin, LOW);
  flowing = nullptr;
  uint32_t openUs = micros() - pulseStartUs;
  acknowledge(openUs >= pulseUs ? 'd' : 'x', pulseId, openUs);
}

void openOutput(Output &output, uint16_t id, uint32_t lengthUs) {
  if (flowing && id == pulseId) return;  // its answer is still to come
  if (answer.kind && id == answer.id) return send(answer.kind, id, answer.value);
  uint16_t ahead = id - lastId;
  if (ahead < 1 || ahead > ID_WINDOW) return send('r', id, BAD_ID);
  lastId = id;
  if (flowing) return acknowledge('r', id, BUSY);
  if (lengthUs == 0 || lengthUs > output.maxPulseUs) return acknowledge('r', id, LENGTH);
  if (lengthUs > output.leftUs) return acknowledge('r', id, DUTY);
  output.leftUs -= lengthUs;
  flowing = &output;
  pulseId = id;
  pulseUs = lengthUs;
  pulseStartUs = micros();
  digitalWrite(output.pin, HIGH);
}

void setCodeLines(uint8_t value) {
  for (uint8_t i = 0; i < 8; i++) digitalWrite(FIRST_CODE_PIN + i, bitRead(value, i));
}

void startCode(uint8_t value) {
  digitalWrite(STROBE_PIN, LOW);
  setCodeLines(code = value);
  digitalWrite(STROBE_PIN, HIGH);
  codeStartUs = micros();
  coding = true;
}

void watchLight(uint16_t id) {
  watching = digitalRead(LIGHT_FITTED_PIN) == LOW;
  watchId = id;
  watchStartUs = micros();
  lightWasHigh = digitalRead(LIGHT_PIN);
  send('l', id, watching);
}

void obey(char kind, uint16_t id, uint32_t value) {
  heardUs = micros();
  if (kind == 'H') {
    closeOutput();
    greeted = true;
    lastId = id;
    answer.kind = 0;
    return send('h', id, VERSION);
  }
  if (!greeted) return send('b', 0, VERSION);
  switch (kind) {
    case 'P': return send('p', id, 0);
    case 'V': return openOutput(valve, id, value);
    case 'M': return openOutput(pump, id, value);
    case 'S': return closeOutput();
    case 'C': return startCode(value);
    case 'L': return watchLight(id);
  }
}

// After a bad checksum it slides on by one byte, since a good frame may start inside a bad one.
void take(uint8_t next) {
  held[heldBytes++] = next;
  if (heldBytes < FRAME_BYTES) return;
  if (held[0] != SYNC || !isalpha(held[1]) || checksum(held, FRAME_BYTES) != 0) {
    memmove(held, held + 1, --heldBytes);
    return;
  }
  heldBytes = 0;
  uint32_t value = 0;
  for (uint8_t i = 4; i < 8; i++) value = value << 8 | held[i];
  obey(held[1], word(held[2], held[3]), value);
}

void refill(Output &output) {
  output.leftUs = min(output.budgetUs, output.leftUs + output.budgetUs / 1000);
}

void setup() {
  for (uint8_t pin = FIRST_CODE_PIN; pin <= PUMP_PIN; pin++) {
    digitalWrite(pin, LOW);
    pinMode(pin, OUTPUT);
  }
  pinMode(LIGHT_PIN, INPUT_PULLUP);
  pinMode(LIGHT_FITTED_PIN, INPUT_PULLUP);
  wdt_enable(WDTO_120MS);  // if this program ever hangs, the reset closes the valve
  Serial.begin(115200);
  send('b', 0, VERSION);
}

void loop() {
  wdt_reset();
  uint32_t nowUs = micros();
  if (flowing && (nowUs - pulseStartUs >= pulseUs || nowUs - heardUs >= HOST_SILENCE_US)) {
    closeOutput();
  }
  if (watching && digitalRead(LIGHT_PIN) != lightWasHigh) {
    watching = false;
    send('e', watchId, ((nowUs - watchStartUs) & 0x7FFFFFFF) | uint32_t(!lightWasHigh) << 31);
  }
  if (coding && nowUs - codeStartUs >= STROBE_US) {
    digitalWrite(STROBE_PIN, LOW);
    if (nowUs - codeStartUs >= 2 * STROBE_US) {
      setCodeLines(0);
      coding = false;
      send('c', 0, code);
    }
  }
  if (nowUs - refilledUs >= REFILL_US) {
    refilledUs += REFILL_US;
    refill(valve);
    refill(pump);
  }
  // One byte each time round, so that a flood of input cannot keep the valve open.
  if (Serial.available()) take(Serial.read());
}
