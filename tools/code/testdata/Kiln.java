/** One kiln. */
public class Kiln {
    private int heat;

    Kiln() {}

    /** Heats it. */
    @Deprecated
    public void fire(int degrees) {
        heat = degrees;
    }

    public void fire(String cone) {
        fire(cone.length());
    }

    enum Door {
        OPEN, SHUT;

        boolean safe() {
            return this == SHUT;
        }
    }
}
