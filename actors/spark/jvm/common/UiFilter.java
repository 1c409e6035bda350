// Shows the Spark UI only to those who have its token. The address http://HOST:PORT/TOKEN stands for the UI's root,
// so paths can be appended to it. A browser is given a cookie, which the UI's own links then rely on.
package paceline;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import javax.servlet.*;
import javax.servlet.http.*;
import org.apache.spark.SparkContext;

public class UiFilter implements Filter {
    private String token;

    // Null if there is no UI.
    public static String address(SparkContext context) {
        if (context.uiWebUrl().isEmpty()) return null;
        String token = context.conf().get("spark.paceline.UiFilter.param.token", null);
        return context.uiWebUrl().get() + (token == null ? "" : "/" + token);
    }

    public void init(FilterConfig config) {
        token = config.getInitParameter("token");
    }

    public void destroy() {}

    public void doFilter(ServletRequest asked, ServletResponse answer, FilterChain rest) throws IOException, ServletException {
        HttpServletRequest request = (HttpServletRequest) asked;
        HttpServletResponse response = (HttpServletResponse) answer;
        String cookie = "paceline-ui-" + request.getLocalPort();
        String[] path = request.getRequestURI().split("/+", 3);
        if (path.length > 1 && isToken(path[1])) {
            String page = path.length < 3 || path[2].isEmpty() ? "jobs/" : path[2];
            // The UI knows the session's id, and each application's is that with a number after it.
            page = page.replaceFirst("(applications/(?:spark-application-|local-|app-)[\\d-]+)_\\d+", "$1");
            String query = request.getQueryString() == null ? "" : request.getQueryString() + "&";
            response.sendRedirect("/" + page + "?" + query + "token=" + token);
        } else if (isToken(request.getParameter("token"))) {
            response.addHeader("Set-Cookie", cookie + "=" + token + "; Path=/; HttpOnly; SameSite=Lax");
            rest.doFilter(request, response);
        } else if (hasCookie(request, cookie)) {
            rest.doFilter(request, response);
        } else {
            response.setStatus(HttpServletResponse.SC_FORBIDDEN);
            response.setContentType("text/plain");
            response.getWriter().println("This Spark UI is private. Open the whole address that Paceline printed.");
        }
    }

    private boolean hasCookie(HttpServletRequest request, String name) {
        Cookie[] cookies = request.getCookies();
        for (Cookie each : cookies == null ? new Cookie[0] : cookies) {
            if (each.getName().equals(name) && isToken(each.getValue())) return true;
        }
        return false;
    }

    private boolean isToken(String given) {
        return given != null
            && MessageDigest.isEqual(given.getBytes(StandardCharsets.UTF_8), token.getBytes(StandardCharsets.UTF_8));
    }
}
