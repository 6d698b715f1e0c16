// The stand-in machine, which tests steer through files in $STANDIN_DIR and variables STANDIN_*.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int kL2Bytes = 1 << 18;
constexpr size_t kMemoryBytes = size_t{1} << 30;

// What last ran, in $STANDIN_LOAD. Only kernels that read no memory are light.
enum Load { kAtRest, kLight, kHeavy };

// A line of the file `cards`. Every byte of its UUID is 0xA0 plus its index.
struct Card {
  int index, major, minor, sms;
  char prefix[4], name[64];

  std::string Uuid() const {
    std::string text = prefix;
    for (int i = 0; i < 16; ++i) {
      if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
      text += {'a', static_cast<char>('0' + index)};
    }
    return text;
  }
};

inline double Setting(const char* name, double otherwise) {
  const char* value = std::getenv(name);
  return value ? std::atof(value) : otherwise;
}

struct File {
  File(const char* name, const char* mode)
      : file(std::fopen((std::getenv("STANDIN_DIR") + std::string("/") + name).c_str(), mode)) {}
  ~File() { std::fclose(file); }
  operator FILE*() const { return file; }
  FILE* file;
};

inline std::vector<Card> AllCards() {
  std::vector<Card> cards;
  const File file("cards", "r");
  for (Card card{}; std::fscanf(file, "%3s %d.%d %d %63[^\n]", card.prefix, &card.major,
                                &card.minor, &card.sms, card.name) == 5;
       ++card.index) {
    cards.push_back(card);
  }
  return cards;
}

// Like CUDA, reads indices and the starts of UUIDs, up to the first that names no card.
inline std::vector<Card> VisibleCards() {
  const char* given = std::getenv("CUDA_VISIBLE_DEVICES");
  if (!given) return AllCards();
  std::vector<Card> visible;
  for (std::string rest = given + std::string(","); !rest.empty();) {
    const std::string word = rest.substr(0, rest.find(','));
    rest.erase(0, word.size() + 1);
    const size_t before = visible.size();
    for (const Card& card : AllCards()) {
      const bool by_uuid = word.size() > 4 && card.Uuid().rfind(word, 0) == 0;
      if (by_uuid || word == std::to_string(card.index)) visible.push_back(card);
    }
    if (visible.size() == before) break;
  }
  return visible;
}

// Lines of "<word> <process> <card's index>", in the file `log`.
inline std::vector<unsigned> Logged(const std::string& word, int card) {
  std::vector<unsigned> processes;
  const File file("log", "r");
  char said[32];
  for (int process, index; std::fscanf(file, "%31s %d %d", said, &process, &index) == 3;) {
    if (said == word && index == card) processes.push_back(process);
  }
  return processes;
}
