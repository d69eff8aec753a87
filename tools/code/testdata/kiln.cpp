namespace pottery {

// One kiln.
template <typename T>
class Kiln {
public:
    ~Kiln() {}
    void fire(int degrees);
    bool operator<(const Kiln &other) const { return heat < other.heat; }

private:
    int heat;
};

template <typename T>
void Kiln<T>::fire(int degrees) {
    heat = degrees;
}

}

TEST(Kiln, Fires) {
    pottery::Kiln<int>().fire(1);
}
