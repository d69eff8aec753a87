const val LIMIT: Int = 1300

/** One kiln. */
class Kiln(private var heat: Int) {
    @Synchronized
    fun fire(degrees: Int) {
        heat = degrees
    }

    companion object {
        fun cold(): Kiln = Kiln(0)
    }
}

@Suppress("unused")
fun String.glaze(): String = "$this glazed"
