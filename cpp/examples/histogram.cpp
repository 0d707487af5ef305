// Bins one field of an array of records in place, and shows how bad input is reported.
#include <iostream>
#include <parzen/histogram.hpp>
#include <stdexcept>
#include <vector>

struct Reading {
  float temperature;
  float pressure;
};

int main() {
  const std::vector<Reading> readings{{11.5F, 990}, {12.0F, 1001}, {14.5F, 1010}, {19.0F, 1003}, {25.0F, 998}};
  const parzen::Column temperatures(&readings[0].temperature, readings.size(), 2);  // every second float

  const parzen::Histogram histogram(temperatures, parzen::Bins{parzen::BinCount{2}, 10, 20});
  std::cout << histogram.outside() << " of " << histogram.total() << " readings lie outside 10 to 20\n";

  try {
    const parzen::Histogram backwards(temperatures, parzen::Bins{parzen::BinCount{2}, 20, 10});
  } catch (const std::invalid_argument& error) {
    std::cout << "refused: " << error.what() << '\n';
    return histogram.outside() == 1 && histogram.total() == 5 ? 0 : 1;
  }
  return 1;
}
